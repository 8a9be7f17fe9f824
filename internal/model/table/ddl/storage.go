package ddl

import (
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/steledb/stele/internal/model/table/cqlerr"
)

// Compaction and compression change nothing in Stele. They are checked so that a schema that is
// accepted here is accepted by Cassandra too.

const (
	compactionPackage  = "org.apache.cassandra.db.compaction."
	compressionPackage = "org.apache.cassandra.io.compress."
	leveledCompaction  = compactionPackage + "LeveledCompactionStrategy"
	unifiedCompaction  = compactionPackage + "UnifiedCompactionStrategy"
)

// rule checks one sub-option. In its message, {name} and {value} stand for those, and {float} for the value as a number.
type rule struct {
	holds   func(value string) bool
	message string
}

type rules map[string]rule

func integerIn(low, high int64, message string) rule {
	return rule{func(value string) bool {
		n, err := strconv.ParseInt(value, 10, 64)
		return err == nil && n >= low && n <= high
	}, message}
}

func numberIn(low, high float64, message string) rule {
	return rule{func(value string) bool {
		n, err := strconv.ParseFloat(value, 64)
		return err == nil && n >= low && n <= high
	}, message}
}

func matching(pattern, message string) rule {
	return rule{regexp.MustCompile("^(?:" + pattern + ")$").MatchString, message}
}

const invalidValue = "{value} is not valid for {name}"

var (
	flag        = matching(`(?i)true|false`, "{name} should either be 'true' or 'false', not {value}")
	nonNegative = integerIn(0, math.MaxInt64, "{name} must be non negative: {value}")
	positive    = integerIn(1, math.MaxInt32, "{name} must be larger than 0, but was {value}")
	anyNumber   = numberIn(math.Inf(-1), math.Inf(1), "{value} is not a parsable float for {name}")
	byteSize    = matching(`(?i)[0-9.]+ ?([kmgt]i?)?b`, "{value} is not a valid size in bytes for {name}")
)

var commonCompaction = rules{
	"enabled":                        flag,
	"log_all":                        flag,
	"only_purge_repaired_tombstones": flag,
	"provide_overlapping_tombstones": matching(`(?i)none|row|cell`, invalidValue),
	"tombstone_compaction_interval":  nonNegative,
	"tombstone_threshold":            numberIn(0, math.Inf(1), "{name} must be greater than 0, but was {float}"),
	"unchecked_tombstone_compaction": matching(`(?i)true|false`, "'{name}' should be either 'true' or 'false', not '{value}'"),
	"min_threshold":                  integerIn(2, math.MaxInt32, "Min compaction threshold cannot be less than 2 (got {value})"),
	"max_threshold":                  positive,
}

var sizeTiered = rules{"min_sstable_size": nonNegative, "bucket_low": anyNumber, "bucket_high": anyNumber}

var compactionClasses = map[string][]rules{
	compactionPackage + "SizeTieredCompactionStrategy": {commonCompaction, sizeTiered},
	leveledCompaction: {commonCompaction, sizeTiered, {
		"sstable_size_in_mb": positive, "fanout_size": positive, "single_sstable_uplevel": flag,
	}},
	compactionPackage + "TimeWindowCompactionStrategy": {commonCompaction, sizeTiered, {
		"compaction_window_unit":                  matching(`MINUTES|HOURS|DAYS`, invalidValue),
		"compaction_window_size":                  integerIn(1, math.MaxInt32, "{value} must be greater than 1 for {name}"),
		"timestamp_resolution":                    matching(`(MILLI|MICRO|NANO)?SECONDS`, invalidValue),
		"expired_sstable_check_frequency_seconds": nonNegative,
		"unsafe_aggressive_sstable_expiration":    flag,
	}},
	unifiedCompaction: {commonCompaction, {
		"scaling_parameters":                      matching(`\s*(N|[LT+-]?[0-9]+)(\s*,\s*(N|[LT+-]?[0-9]+))*\s*`, invalidValue),
		"target_sstable_size":                     byteSize,
		"min_sstable_size":                        byteSize,
		"flush_size_override":                     byteSize,
		"base_shard_count":                        positive,
		"sstable_growth":                          matching(`[0-9.]+%?`, invalidValue),
		"max_sstables_to_compact":                 integerIn(math.MinInt32, math.MaxInt32, invalidValue),
		"overlap_inclusion_method":                matching(`(?i)none|single|transitive`, invalidValue),
		"parallelize_output_shards":               flag,
		"expired_sstable_check_frequency_seconds": positive,
		"unsafe_aggressive_sstable_expiration":    flag,
	}},
}

var commonCompression = rules{
	"enabled":            flag,
	"chunk_length_in_kb": integerIn(math.MinInt32, math.MaxInt32>>10, "Invalid value for {name}"),
	"min_compress_ratio": numberIn(0, math.MaxFloat64, "Invalid negative {name}"),
}

var compressionClasses = map[string][]rules{
	compressionPackage + "LZ4Compressor": {commonCompression, {
		"lz4_compressor_type": matching(`fast|high`, invalidValue), "lz4_high_compressor_level": integerIn(1, 17, invalidValue),
	}},
	compressionPackage + "ZstdCompressor":    {commonCompression, {"compression_level": integerIn(-1<<17, 22, invalidValue)}},
	compressionPackage + "SnappyCompressor":  {commonCompression},
	compressionPackage + "DeflateCompressor": {commonCompression},
	compressionPackage + "NoopCompressor":    {commonCompression},
}

// checkSubOptions checks all but the class, and returns the names that have no rule.
func checkSubOptions(given map[string]string, sets []rules) (unknown []string, err error) {
	for _, name := range slices.Sorted(maps.Keys(given)) {
		i := slices.IndexFunc(sets, func(set rules) bool { return set[name].holds != nil })
		switch value := given[name]; {
		case name == "class":
		case i < 0:
			unknown = append(unknown, name)
		case !sets[i][name].holds(value):
			number, _ := strconv.ParseFloat(value, 64)
			fill := strings.NewReplacer("{name}", name, "{value}", value, "{float}", strconv.FormatFloat(number, 'f', 6, 64))
			return nil, cqlerr.Config("%s", fill.Replace(sets[i][name].message))
		}
	}
	return unknown, nil
}

// numberOr returns a sub-option that has passed its rule, or fallback if it was not given.
func numberOr(given map[string]string, name string, fallback float64) float64 {
	if n, err := strconv.ParseFloat(given[name], 64); err == nil {
		return n
	}
	return fallback
}

func compaction(given map[string]string) (map[string]string, error) {
	class, found := given["class"]
	if !found {
		return nil, cqlerr.Config("Missing sub-option 'class' for the 'compaction' option")
	}
	class = qualify(compactionPackage, class)
	if compactionClasses[class] == nil {
		return nil, cqlerr.Config("Unable to find compaction strategy class '%s'", class)
	}
	unknown, err := checkSubOptions(given, compactionClasses[class])
	if err != nil {
		return nil, err
	}
	result := map[string]string{}
	if class != unifiedCompaction {
		result["min_threshold"], result["max_threshold"] = "4", "32"
	}
	maps.Copy(result, given)
	result["class"] = class
	low, high := numberOr(given, "bucket_low", 0.5), numberOr(given, "bucket_high", 1.5)
	switch {
	case unknown != nil:
		return nil, cqlerr.Config("Properties specified [%s] are not understood by %s", strings.Join(unknown, ", "), strings.TrimPrefix(class, compactionPackage))
	case high <= low:
		return nil, cqlerr.Config("bucket_high value (%s) is less than or equal to the bucket_low value (%s)", javaDouble(high), javaDouble(low))
	case numberOr(result, "min_threshold", 0) > numberOr(result, "max_threshold", math.Inf(1)):
		return nil, cqlerr.Config("Min compaction threshold (got %s) cannot be greater than max compaction threshold (got %s)", result["min_threshold"], result["max_threshold"])
	}
	return result, nil
}

func compression(given map[string]string) (map[string]string, error) {
	class, hasClass := given["class"]
	disabled := strings.EqualFold(given["enabled"], "false")
	switch {
	case disabled && len(given) > 1:
		return nil, cqlerr.Config("If the 'enabled' option is set to false no other options must be specified")
	case disabled || len(given) == 0:
		return map[string]string{"enabled": "false"}, nil
	case !hasClass:
		return nil, cqlerr.Config("Missing sub-option 'class' for the 'compression' option.")
	case class == "":
		return nil, cqlerr.Config("The 'class' option must not be empty. To disable compression use 'enabled' : false")
	}
	class = qualify(compressionPackage, class)
	if compressionClasses[class] == nil {
		return nil, cqlerr.Config("Could not create Compression for type %s", class)
	}
	unknown, err := checkSubOptions(given, compressionClasses[class])
	chunk, ratio := int(numberOr(given, "chunk_length_in_kb", 16)), numberOr(given, "min_compress_ratio", 0)
	switch {
	case err != nil:
		return nil, err
	case unknown != nil:
		return nil, cqlerr.Config("Unknown compression options %s", unknown[0])
	case chunk <= 0:
		return nil, cqlerr.Config("Invalid negative or null chunk_length_in_kb")
	case chunk&(chunk-1) != 0:
		return nil, cqlerr.Config("chunk_length_in_kb must be a power of 2")
	case ratio > 0 && ratio < 1:
		return nil, cqlerr.Config("min_compress_ratio can either be 0 or greater than or equal to 1")
	}
	result := maps.Clone(given)
	result["class"], result["chunk_length_in_kb"] = class, strconv.Itoa(chunk)
	delete(result, "enabled")
	if delete(result, "min_compress_ratio"); ratio > 0 {
		result["min_compress_ratio"] = javaDouble(ratio)
	}
	return result, nil
}
