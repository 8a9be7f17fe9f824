package load

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	driver "go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/transfer/records"
)

const (
	// MaxTextBytes is the size of the largest file whose text can be searched.
	MaxTextBytes = 1 << 20
	chunkBytes   = 255 << 10
	batchChunks  = 8
)

// usualTypes are those that Go knows only where the system lists them.
var usualTypes = map[string]string{
	".txt": "text/plain", ".log": "text/plain", ".md": "text/markdown", ".csv": "text/csv", ".tsv": "text/tab-separated-values",
	".yaml": "application/yaml", ".yml": "application/yaml", ".jsonl": "application/jsonl", ".eml": "message/rfc822",
}

// bucket is a GridFS bucket. A file's chunks are written before the document that shows it, and an older
// version goes after that, so a name's newest version is always whole.
type bucket struct {
	files, chunks *mongo.Collection
	encoding      string
}

// unreadable is a fault of one file, after which the others can still be stored.
type unreadable struct{ error }

type stored struct {
	written, unknown bool
	remark           string
}

func raw(pairs ...any) driver.Raw { return driver.Raw(bson.D(pairs...)) }

func openBucket(ctx context.Context, db *mongo.Database, name, encoding string) (*bucket, error) {
	b := &bucket{files: db.Collection(name + ".files"), chunks: db.Collection(name + ".chunks"), encoding: encoding}
	_, err := b.chunks.Indexes().CreateOne(ctx, mongo.IndexModel{Keys: raw("files_id", 1, "n", 1), Options: options.Index().SetUnique(true)})
	if err == nil {
		_, err = b.files.Indexes().CreateOne(ctx, mongo.IndexModel{Keys: raw("filename", 1, "uploadDate", 1)})
	}
	if err == nil {
		// A packed index takes one key for a file, and not one for each of its words. The driver has no such option.
		packed := bson.D("key", bson.D("text", "text"), "name", "text_text", "packed", true)
		err = db.RunCommand(ctx, raw("createIndexes", b.files.Name(), "indexes", []bson.Doc{packed})).Err()
	}
	if err != nil {
		return nil, fmt.Errorf("indexing the bucket: %w", err)
	}
	return b, nil
}

// store writes a file unless the bucket has it. Its _id comes from its name and content, so that the chunks
// left by an import that was cut short are found again.
func (b *bucket) store(ctx context.Context, name string, file io.ReadSeeker) (result stored, err error) {
	hash := sha256.New()
	start, err := io.ReadAll(io.LimitReader(io.TeeReader(file, hash), MaxTextBytes+1))
	if err != nil {
		return result, unreadable{err}
	}
	rest, err := io.Copy(hash, file)
	if err != nil {
		return result, unreadable{err}
	}
	sum := hash.Sum(nil)
	contentType := typeOf(name, start)
	text, remark := b.textOf(contentType, start)
	// The text counts too, since another encoding changes it.
	named := sha256.Sum256(text.AppendTo(append([]byte(name), sum...)))
	id := bson.OID(bson.ObjectID(named[:12]))

	// Only files that an import stored have a checksum. Those of applications are left alone.
	cursor, err := b.files.Find(ctx, raw("filename", name, "sha256", bson.D("$exists", true)), options.Find().SetProjection(raw("_id", 1)))
	var versions []driver.Raw
	if err == nil {
		err = cursor.All(ctx, &versions)
	}
	if err != nil {
		return result, err
	}
	isCurrent := func(version driver.Raw) bool { return bson.Identical(bson.Doc(version).Get("_id"), id) }
	if !slices.ContainsFunc(versions, isCurrent) {
		if err := b.writeChunks(ctx, id, file, sum); err != nil {
			_, _ = b.chunks.DeleteMany(context.WithoutCancel(ctx), raw("files_id", id)) // or else the next import does
			return result, err
		}
		_, err = b.files.InsertOne(context.WithoutCancel(ctx), raw("_id", id, "length", int64(len(start))+rest, "chunkSize", chunkBytes,
			"uploadDate", bson.Date(time.Now().UnixMilli()), "filename", name, "contentType", contentType,
			"sha256", hex.EncodeToString(sum), "text", text))
		if result = (stored{written: err == nil, unknown: err != nil, remark: remark}); err != nil {
			return result, err
		}
	}
	for _, version := range slices.DeleteFunc(versions, isCurrent) {
		// Its document goes last, since that is how the next import finds what a crash has left.
		if _, err := b.chunks.DeleteMany(context.WithoutCancel(ctx), raw("files_id", bson.Doc(version).Get("_id"))); err != nil {
			return result, err
		}
		if _, err := b.files.DeleteOne(context.WithoutCancel(ctx), version); err != nil {
			return result, err
		}
	}
	return result, nil
}

func (b *bucket) writeChunks(ctx context.Context, id bson.Value, file io.ReadSeeker, sum []byte) error {
	if _, err := b.chunks.DeleteMany(ctx, raw("files_id", id)); err != nil {
		return err
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return unreadable{err}
	}
	hash := sha256.New()
	var data bytes.Buffer
	for n := 0; ctx.Err() == nil; {
		data.Reset()
		if _, err := data.ReadFrom(io.LimitReader(io.TeeReader(file, hash), batchChunks*chunkBytes)); err != nil {
			return unreadable{err}
		}
		if data.Len() == 0 && !bytes.Equal(hash.Sum(nil), sum) {
			return unreadable{errors.New("the file changed while it was read")}
		} else if data.Len() == 0 {
			return nil
		}
		var chunks []driver.Raw
		for chunk := range slices.Chunk(data.Bytes(), chunkBytes) {
			chunks, n = append(chunks, raw("_id", bson.NewOID(), "files_id", id, "n", n, "data", bson.Binary(0, chunk))), n+1
		}
		if _, err := b.chunks.InsertMany(context.WithoutCancel(ctx), chunks); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func typeOf(name string, start []byte) string {
	extension := strings.ToLower(path.Ext(name))
	contentType, _, _ := strings.Cut(cmp.Or(usualTypes[extension], mime.TypeByExtension(extension), http.DetectContentType(start)), ";")
	return contentType
}

// textOf returns the text of a file that has any, or else says why a text file has none.
func (b *bucket) textOf(contentType string, start []byte) (text bson.Value, remark string) {
	switch {
	case !strings.HasPrefix(contentType, "text/") && !slices.ContainsFunc([]string{"json", "jsonl", "xml", "yaml", "rfc822", "sql", "toml", "x-sh"},
		func(suffix string) bool { return strings.HasSuffix(contentType, suffix) }):
		return text, ""
	case len(start) > MaxTextBytes:
		return text, fmt.Sprintf("is stored but cannot be searched, being over %d MiB", MaxTextBytes>>20)
	}
	decoded, err := records.Decode(bytes.NewReader(start), b.encoding)
	if err == nil {
		start, err = io.ReadAll(decoded)
	}
	if err != nil {
		return text, "is stored but cannot be searched, since it is not UTF-8: --encoding names another"
	}
	return bson.StringOf(start), ""
}
