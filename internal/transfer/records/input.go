// Package records reads CSV, TSV, JSON, JSON Lines and Parquet, gzipped or not, as BSON documents.
//   - Memory does not grow with the input. Types are inferred in a pass of their own: over all of a file,
//     and over the start of a pipe.
//   - A value is never read as something else. One that does not fit its column makes its record bad, and
//     one that can be read in two ways is an error that names the flag that settles it.
//   - A time or a decimal that is too fine for BSON is given as text.
package records

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/transfer/rows"
)

const (
	// SampleBytes is how much of a pipe's text its types are inferred from.
	SampleBytes = 16 << 20
	readBytes   = 256 << 10
)

// Options are what the user said of the input. The zero value has everything worked out.
type Options struct {
	Format   rows.Format
	Encoding string
	// Types fixes the kinds of some columns, whose names may be in any letter case.
	Types []rows.Column
	// DecimalMark is a point or a comma, and DateOrder is "dmy" or "mdy".
	DecimalMark byte
	DateOrder   string

	Delimiter byte
	// HeaderLine is the line of the header. Columns names the columns of a file that has none.
	HeaderLine int64
	Columns    []string
	// Nulls are the fields that stand for no value, besides the empty one.
	Nulls []string
	// Verbatim keeps the apostrophe that guards a formula.
	Verbatim bool

	// Note is told of what the user might not expect.
	Note func(string)
}

// Reader yields records.
type Reader interface {
	// Next returns a record, which lasts until the next call, and the line where it starts: see [Input.Unit].
	// After a [BadRecord] reading can go on. After the last record the error is [io.EOF].
	Next() (record bson.Doc, line int64, err error)
}

// BadRecord is what is wrong with one record.
type BadRecord struct{ error }

// Input is an open file or pipe.
type Input struct {
	Options
	// Size is that of a file, or else -1.
	Size int64
	// Idle, if it is set, is called from within [Reader.Next] when a pipe has been silent for a while.
	Idle func()

	ctx  context.Context
	file *os.File
	read atomic.Int64
	// A pipe's text is head, then rest.
	head []byte
	rest io.Reader
	// spooled says that file is a temporary copy.
	spooled  bool
	closers  []io.Closer
	table    *layout
	forTable bool
	// numbered says that the records share lines, and so are known by their numbers.
	numbered bool
}

// Unit returns what [Reader.Next] counts in. It is settled once that has first returned.
func (in *Input) Unit() string {
	switch {
	case in.Format == rows.Parquet:
		return "row"
	case in.numbered:
		return "record"
	}
	return "line"
}

// Open opens a file, or reads stdin if the name is "-". Ending ctx ends any read.
func Open(ctx context.Context, name string, stdin io.Reader, options Options) (_ *Input, err error) {
	in := &Input{Options: options, Size: -1, ctx: ctx}
	defer func() {
		if err != nil {
			in.Close()
		}
	}()
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		stdin, in.closers = file, append(in.closers, file)
	}
	if file, ok := stdin.(*os.File); ok {
		// A shell may hand over a file of which part has been read.
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			if at, err := file.Seek(0, io.SeekCurrent); err == nil && at == 0 {
				in.file, in.Size = file, info.Size()
			}
		}
	}
	if in.file == nil {
		stdin = newPipe(in, stdin)
	}
	in.Format = cmp.Or(in.Format, FormatOf(name))
	return in, in.identify(stdin)
}

// FormatOf returns the format that a file's name gives, if it gives one.
func FormatOf(name string) rows.Format {
	return map[string]rows.Format{
		".csv": rows.CSV, ".tsv": rows.TSV, ".tab": rows.TSV, ".json": rows.JSONArray, ".geojson": rows.JSONArray,
		".jsonl": rows.JSONLines, ".ndjson": rows.JSONLines, ".parquet": rows.Parquet,
	}[filepath.Ext(strings.TrimSuffix(strings.ToLower(name), ".gz"))]
}

var otherFormats = map[string]string{
	"PK\x03\x04": "a zip archive or a spreadsheet: unpack it, or save it as CSV", "\xd0\xcf\x11\xe0": "a spreadsheet: save it as CSV",
	"\x28\xb5\x2f\xfd": "compressed with zstd: pipe it through zstdcat", "\xfd7zX": "compressed with xz: pipe it through xzcat",
}

// identify settles the format, and leaves a pipe ready to be read from its start.
func (in *Input) identify(raw io.Reader) error {
	plain, zipped, err := unzip(raw)
	if err != nil {
		return err
	}
	magic, _ := plain.Peek(4)
	if what, known := otherFormats[string(magic)]; known {
		return errors.New("the input is " + what)
	}
	if in.Format == "" && string(magic) == "PAR1" {
		in.Format = rows.Parquet
	}
	if in.Format == rows.Parquet {
		if in.file == nil || zipped {
			return in.spool(plain)
		}
		return nil
	}
	decoded, err := Decode(plain, in.Encoding)
	if err != nil {
		return err
	}
	text := bufio.NewReader(decoded)
	_, _ = text.Peek(1)
	start, _ := text.Peek(text.Buffered())
	if start = bytes.TrimSpace(start); in.Format == "" {
		if in.Format = rows.CSV; len(start) > 0 && (start[0] == '{' || start[0] == '[') {
			in.Format = rows.JSONLines
		}
	}
	in.rest = text
	return nil
}

func unzip(raw io.Reader) (plain *bufio.Reader, zipped bool, err error) {
	plain = bufio.NewReaderSize(raw, readBytes)
	if magic, _ := plain.Peek(2); string(magic) != "\x1f\x8b" {
		return plain, false, nil
	}
	inflated, err := gzip.NewReader(plain)
	return bufio.NewReaderSize(inflated, readBytes), true, err
}

// Decode reads text that has a byte-order mark, or is in the named encoding, which is UTF-8 by default. What it yields is valid.
func Decode(r io.Reader, name string) (io.Reader, error) {
	named, err := htmlindex.Get(cmp.Or(name, "utf-8"))
	if err != nil {
		return nil, fmt.Errorf("--encoding: %q is not known: try windows-1252, utf-16le, shift_jis or gbk", name)
	}
	if named == unicode.UTF8 {
		named = encoding.Nop // its decoder would replace bad bytes unseen
	}
	return transform.NewReader(r, transform.Chain(unicode.BOMOverride(named.NewDecoder()), encoding.UTF8Validator)), nil
}

// errZeroByte is for a place where neither CSV nor JSON can have one.
func errZeroByte(line int64) error {
	return fmt.Errorf("line %d has a zero byte: name the encoding with --encoding, such as utf-16le", line)
}

// spool copies Parquet to a file, since it is read from its end.
func (in *Input) spool(r io.Reader) (err error) {
	if in.file, err = os.CreateTemp("", "stele-import-"); err != nil {
		return err
	}
	in.spooled, in.closers = true, append(in.closers, in.file)
	in.Size, err = io.Copy(in.file, r)
	return err
}

// Close releases the input.
func (in *Input) Close() {
	for _, closer := range in.closers {
		_ = closer.Close() // nothing that is wanted was written
	}
	if in.spooled {
		_ = os.Remove(in.file.Name())
	}
}

// Read returns how many bytes of the input the current pass has read.
func (in *Input) Read() int64 { return in.read.Load() }

// errSampleEnd ends a pass over the start of a pipe.
var errSampleEnd = errors.New("the end of the sample")

// text starts a pass. A pipe allows any number of passes over a sample, and then one over everything.
func (in *Input) text(sample bool) (*window, error) {
	switch {
	case in.file != nil:
		in.read.Store(0)
		plain, _, err := unzip(fileReader{in, io.NewSectionReader(in.file, 0, in.Size)})
		if err != nil {
			return nil, err
		}
		decoded, err := Decode(plain, in.Encoding)
		return newWindow(decoded), err
	case !sample:
		return newWindow(io.MultiReader(bytes.NewReader(in.head), in.rest)), nil
	case in.head == nil:
		var head bytes.Buffer
		if _, err := io.CopyN(&head, in.rest, SampleBytes); err != nil {
			in.rest = ending{err}
		}
		in.head = append([]byte{}, head.Bytes()...)
	}
	end, ended := in.rest.(ending)
	if !ended {
		end = ending{errSampleEnd}
	}
	return newWindow(io.MultiReader(bytes.NewReader(in.head), end)), nil
}

type ending struct{ err error }

func (e ending) Read([]byte) (int, error) { return 0, e.err }

type fileReader struct {
	in *Input
	r  io.Reader
}

func (f fileReader) Read(p []byte) (int, error) {
	if err := f.in.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := f.r.Read(p)
	f.in.read.Add(int64(n))
	return n, err
}

func (in *Input) note(format string, args ...any) {
	if in.Note != nil {
		in.Note(fmt.Sprintf(format, args...))
	}
}

// Target says what the records are for.
type Target struct {
	// Table says that they become rows, and not documents.
	Table bool
	// Columns are those that the target has already. A CSV header takes their spelling, and their kinds if they have any.
	Columns []rows.Column
}

// Start infers the columns, unless the target has no use for them, and returns them with a reader of every record.
func (in *Input) Start(target Target) (columns []rows.Column, reader Reader, err error) {
	switch in.forTable = target.Table; in.Format {
	case rows.CSV, rows.TSV:
		return in.startDelimited(target)
	case rows.Parquet:
		columns, reader, err = in.startParquet()
	default:
		columns, reader, err = in.startJSON(target.Table && target.Columns == nil)
	}
	if err != nil || len(in.Types) == 0 {
		return columns, reader, err
	}
	for _, fixed := range in.Types {
		if at := rows.Find(columns, fixed.Name); at >= 0 {
			columns[at].Kind = fixed.Kind
			if fixed.Kind == rows.Decimal {
				columns[at].Whole, columns[at].Scale = fixed.Whole, fixed.Scale
			}
		} else {
			columns = append(columns, fixed)
		}
	}
	return columns, &retyped{Reader: reader, types: in.Types, converter: in.Converter()}, nil
}
