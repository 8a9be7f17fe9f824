package ddl

import (
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/syntax"
)

const (
	maxTTLSeconds  = 20 * 365 * 24 * 60 * 60
	minBloomChance = 6.71e-5
	idProperty     = "id"
)

// checkProperties refuses unknown properties, and those of the wrong shape.
func checkProperties(properties []syntax.Property, shape func(name string) (isMap, known bool)) error {
	for _, p := range properties {
		switch isMap, known := shape(p.Name); {
		case !known:
			return cqlerr.Syntax("Unknown property '%s'", p.Name)
		case isMap && !p.IsMap:
			return cqlerr.Syntax("Invalid value for property '%s'. It should be a map.", p.Name)
		case !isMap && p.IsMap:
			return cqlerr.Syntax("Invalid value for property '%s'. It should be a string", p.Name)
		}
	}
	return nil
}

func boolProperty(name, text string) (bool, error) {
	switch strings.ToLower(text) {
	case "1", "true", "yes":
		return true, nil
	case "0", "false", "no":
		return false, nil
	}
	return false, cqlerr.Syntax("Invalid boolean value %s for '%s'", text, name)
}

// mapProperties has the function that checks each map, and puts it as Cassandra shows it.
var mapProperties = map[string]func(map[string]string) (map[string]string, error){
	"caching":     caching,
	"compaction":  compaction,
	"compression": compression,
}

// textProperties does the same for texts that are not free.
var textProperties = map[string]func(name, text string) (string, error){
	"additional_write_policy": retryPolicy,
	"speculative_retry":       retryPolicy,
	"memtable": func(_, text string) (string, error) {
		// These are the configurations that Cassandra comes with.
		if text != "default" && text != "skiplist" && text != "trie" {
			return "", cqlerr.Config(`Memtable configuration "%s" not found.`, text)
		}
		return text, nil
	},
	"read_repair": func(name, text string) (string, error) {
		if text = strings.ToUpper(text); text != "BLOCKING" && text != "NONE" {
			return "", cqlerr.Config("Invalid value %s for option '%s'", text, name)
		}
		return text, nil
	},
}

// withProperties returns options with the properties set. It leaves the id to the caller.
func withProperties(options schema.Options, properties []syntax.Property) (schema.Options, error) {
	err := checkProperties(properties, func(name string) (isMap, known bool) {
		property, found := schema.FindProperty(name)
		return property.Kind == schema.MapProperty, found || name == idProperty
	})
	if err != nil {
		return options, err
	}
	scalars, byName := map[string]string{}, map[string]map[string]string{}
	maps.Copy(scalars, options.Scalars)
	maps.Copy(byName, options.Maps)
	options.Scalars, options.Maps = scalars, byName
	for _, p := range properties {
		switch {
		case p.Name == idProperty, p.Name == "extensions": // Cassandra too takes extensions and keeps none
		case p.IsMap:
			byName[p.Name], err = mapProperties[p.Name](p.Map)
		default:
			err = setScalar(&options, p.Name, p.Value)
		}
		if err != nil {
			return options, err
		}
	}
	return options, checkRanges(&options)
}

func setScalar(options *schema.Options, name, text string) (err error) {
	switch property, _ := schema.FindProperty(name); property.Kind {
	case schema.BoolProperty:
		var value bool
		value, err = boolProperty(name, text)
		text = strconv.FormatBool(value)
	case schema.DoubleProperty:
		value, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return cqlerr.Syntax("Invalid double value %s for '%s'", text, name)
		}
		text = javaDouble(value)
	case schema.IntProperty:
		value, err := strconv.ParseInt(text, 10, 32)
		switch {
		case err != nil:
			return cqlerr.Syntax("Invalid integer value %s for '%s'", text, name)
		case name == schema.DefaultTTLProperty:
			options.DefaultTTL = int32(value)
			return nil
		case name == schema.GCGraceProperty:
			options.GCGrace = int32(value)
			return nil
		}
		text = strconv.FormatInt(value, 10)
	default:
		if check := textProperties[name]; check != nil {
			text, err = check(name, text)
		}
	}
	options.Scalars[name] = text
	return err
}

func checkRanges(options *schema.Options) error {
	number := func(name string) float64 {
		value, _ := strconv.ParseFloat(options.Scalar(name), 64)
		return value
	}
	for _, rule := range []struct {
		name      string
		low, high float64
		must      string
	}{
		{"bloom_filter_fp_chance", math.Nextafter(minBloomChance, 1), 1, "larger than 6.71E-5 and less than or equal to 1.0"},
		{"crc_check_chance", 0, 1, "larger than or equal to 0 and smaller than or equal to 1.0"},
		{schema.DefaultTTLProperty, 0, math.MaxInt32, "greater than or equal to 0"},
		{schema.DefaultTTLProperty, 0, maxTTLSeconds, fmt.Sprint("less than or equal to ", maxTTLSeconds)},
		{schema.GCGraceProperty, 0, math.MaxInt32, "greater than or equal to 0"},
		{"min_index_interval", 1, math.MaxInt32, "greater than or equal to 1"},
		{"max_index_interval", number("min_index_interval"), math.MaxInt32, "greater than or equal to min_index_interval"},
		{"memtable_flush_period_in_ms", 0, math.MaxInt32, "greater than or equal to 0"},
	} {
		if value := number(rule.name); math.IsNaN(value) || value < rule.low || value > rule.high {
			return cqlerr.Config("%s must be %s (got %s)", rule.name, rule.must, options.Scalar(rule.name))
		}
	}
	return nil
}

func javaDouble(value float64) string {
	text := strconv.FormatFloat(value, 'f', -1, 64)
	if value == math.Trunc(value) && !math.IsInf(value, 0) {
		return text + ".0"
	}
	return text
}

var (
	retryThreshold = regexp.MustCompile(`(?i)^([0-9.]+)(ms|p|percentile)$`)
	retryHybrid    = regexp.MustCompile(`(?i)^(min|max)\(([\w.]+)\s*,\s*([\w.]+)\)$`)
)

func retryPolicy(name, text string) (string, error) {
	switch upper := strings.ToUpper(text); upper {
	case "ALWAYS":
		return upper, nil
	case "NONE", "NEVER":
		return "NEVER", nil
	}
	parts := retryHybrid.FindStringSubmatch(text)
	if parts == nil {
		return threshold(name, text)
	}
	first, err := threshold(name, parts[2])
	if err != nil {
		return "", err
	}
	second, err := threshold(name, parts[3])
	if err != nil {
		return "", err
	}
	if strings.HasSuffix(first, "p") == strings.HasSuffix(second, "p") {
		return "", cqlerr.Config("Invalid value %s for option '%s': MIN()/MAX() arguments should be of different types", text, name)
	}
	if strings.HasSuffix(second, "p") {
		first, second = second, first
	}
	return strings.ToUpper(parts[1]) + "(" + first + "," + second + ")", nil
}

// threshold reads a time or a percentile.
func threshold(name, text string) (string, error) {
	if parts := retryThreshold.FindStringSubmatch(text); parts != nil {
		switch value, err := strconv.ParseFloat(parts[1], 64); {
		case err != nil:
		case strings.EqualFold(parts[2], "ms"):
			return strconv.Itoa(int(min(value, math.MaxInt32))) + "ms", nil
		case value > 0 && value < 100:
			return strconv.FormatFloat(value, 'f', -1, 64) + "p", nil
		default:
			return "", cqlerr.Config("Invalid value %s for PERCENTILE option '%s': must be between (0.0 and 100.0)", text, name)
		}
	}
	return "", cqlerr.Config("Invalid value %s for option '%s'", text, name)
}

func caching(given map[string]string) (map[string]string, error) {
	result := map[string]string{"keys": "NONE", "rows_per_partition": "NONE"}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		value := strings.ToUpper(given[name])
		count, err := strconv.ParseUint(value, 10, 31)
		switch {
		case result[name] == "":
			return nil, cqlerr.Config("Invalid caching sub-options [%s]: only 'keys' and 'rows_per_partition' are allowed", name)
		case value == "ALL" || value == "NONE":
			result[name] = value
		case name == "keys" || err != nil:
			return nil, cqlerr.Config("Invalid value '%s' for caching sub-option '%s'", given[name], name)
		case count > 0:
			result[name] = strconv.FormatUint(count, 10)
		}
	}
	return result, nil
}
