package archive

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"strings"

	"github.com/natefinch/atomic"

	"example.com/hoplog/log/record"
	s3log "example.com/hoplog/log/s3"
)

const bundleSuffix, blobSuffix = ".hoplog", ".blob"

// ErrAltered marks an object that is not what was stored.
var ErrAltered = errors.New("is not what was archived")

// An object is stored as RUN/DIGEST-SIZE.SUFFIX, so its name is all that is needed to check it.
type object struct {
	Digest record.Hash `json:"sha256"`
	Size   int64       `json:"size"`
}

func (o object) name(id record.RunID, suffix string) string {
	return fmt.Sprintf("%s/%s-%d%s", id, o.Digest, o.Size, suffix)
}

// Fetch writes to the file out the bundle at a URL that [Put] returned. The file
// appears only once all of it has been checked.
func Fetch(ctx context.Context, url, out string) error {
	cut := strings.LastIndex(url, "/")
	var o object
	var digest string
	_, err := fmt.Sscanf(url[cut+1:], "%64s-%d"+bundleSuffix, &digest, &o.Size)
	if err != nil || cut < 0 || o.Digest.UnmarshalText([]byte(digest)) != nil {
		return errors.New("an archived bundle's URL is s3://BUCKET/PREFIX/RUN/DIGEST-SIZE.hoplog, as archive put printed it")
	}
	store, err := s3log.OpenStore(ctx, url[:cut])
	if err != nil {
		return err
	}
	content, err := download(ctx, store, url[cut+1:], o)
	if err != nil {
		return err
	}
	defer content.Close()
	if err := atomic.WriteFile(out, content); err != nil {
		return cmp.Or(content.failure, err)
	}
	return nil
}

// upload stores what open gives, and reads it back.
func upload(
	ctx context.Context, store *s3log.Store, id record.RunID, suffix string, open func() (io.ReadCloser, error),
) (o object, err error) {
	sum := sha256.New()
	err = with(open, func(content io.Reader) error {
		o.Size, err = io.Copy(sum, content)
		return err
	})
	if err != nil {
		return o, err
	}
	sum.Sum(o.Digest[:0])
	name := o.name(id, suffix)
	if err := with(open, func(content io.Reader) error { return store.Put(ctx, name, content) }); err != nil {
		return o, err
	}
	return o, readBack(ctx, store, name, o)
}

// readBack checks that the store holds an object whole.
func readBack(ctx context.Context, store *s3log.Store, name string, want object) error {
	stored, err := download(ctx, store, name, want)
	if err != nil {
		return err
	}
	defer stored.Close()
	_, err = io.Copy(io.Discard, stored)
	return err
}

func with(open func() (io.ReadCloser, error), use func(io.Reader) error) error {
	content, err := open()
	if err != nil {
		return err
	}
	defer content.Close()
	return use(content)
}

func download(ctx context.Context, store *s3log.Store, name string, want object) (*checked, error) {
	body, err := store.Get(ctx, name)
	if err != nil {
		return nil, err
	}
	return &checked{ReadCloser: body, name: store.String() + "/" + name, want: want, sum: sha256.New()}, nil
}

// checked withholds the last bytes of an object that is wrong, so a reader that
// stops at the expected size is not fooled either.
type checked struct {
	io.ReadCloser
	name    string
	want    object
	sum     hash.Hash
	size    int64
	failure error
}

func (c *checked) Read(p []byte) (int, error) {
	if c.failure != nil {
		return 0, c.failure
	}
	n, err := c.ReadCloser.Read(p)
	c.sum.Write(p[:n])
	c.size += int64(n)
	if (c.size >= c.want.Size || err == io.EOF) && (object{record.Hash(c.sum.Sum(nil)), c.size}) != c.want {
		c.failure = fmt.Errorf("%s %w", c.name, ErrAltered)
		return 0, c.failure
	}
	return n, err
}
