// Package s3log keeps a log in S3 and MySQL, through Tessera's AWS driver, so
// that servers on several machines can share it. Call [OpenBucket], and give the
// result to server.Open as its Storage. [OpenStore] gives plain access to a bucket.
//
// MySQL hands out indexes and holds the newest entries. About once a second
// they move into tiles in the bucket.
package s3log

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	sqldriver "database/sql/driver"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/transparency-dev/tessera"
	"github.com/transparency-dev/tessera/storage/aws"
	"k8s.io/klog/v2"

	"example.com/hoplog/log/internal/storage"
	"example.com/hoplog/log/record"
)

const (
	// queueAge is how long Tessera's queue waits for more entries. Queueing a
	// whole batch takes a tenth of it, so a batch is seldom split.
	queueAge = 25 * time.Millisecond
	// callTimeout bounds one call to S3 or MySQL.
	callTimeout = 30 * time.Second
	// maxObject bounds a checkpoint, a tile or an entry bundle.
	maxObject = 1 << 20
	// lockName is one for each database: MySQL's named locks are shared by the whole server.
	lockName = "CONCAT('hoplog ', LEFT(SHA2(DATABASE(), 256), 32))"
)

// A Bucket is the storage of one log.
type Bucket struct {
	store *Store
	db    *sql.DB
	add   tessera.AddFn
	stop  func()
}

// OpenBucket connects to s3://BUCKET/PREFIX and to the MySQL database of this log
// alone, given as USER:PASSWORD@tcp(HOST:PORT)/DATABASE. It makes the tables
// on first use. If logger is not nil, it gets this process's messages from
// Tessera, which are all that tells why entries do not reach the tiles.
func OpenBucket(ctx context.Context, location, dsn string, logger *slog.Logger) (*Bucket, error) {
	storage.SilenceTessera()
	database, err := mysql.ParseDSN(dsn)
	if err != nil || database.DBName == "" {
		return nil, errors.New("the MySQL database is given as USER:PASSWORD@tcp(HOST:PORT)/DATABASE")
	}
	for _, limit := range []*time.Duration{&database.Timeout, &database.ReadTimeout, &database.WriteTimeout} {
		*limit = cmp.Or(*limit, callTimeout)
	}
	store, err := OpenStore(ctx, location)
	if err != nil {
		return nil, err
	}
	db, err := sql.Open("mysql", database.FormatDSN())
	if err != nil {
		return nil, err
	}
	if logger != nil {
		klog.SetSlogLogger(logger)
	}
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	b := &Bucket{store: store, db: db, stop: stop}
	started := context.AfterFunc(ctx, stop)
	err = b.start(running, database.FormatDSN())
	if !started() {
		err = ctx.Err()
	}
	if err != nil {
		b.Close()
		return nil, fmt.Errorf("the log in %s and the database %s at %s: %w",
			store, database.DBName, database.Addr, err)
	}
	return b, nil
}

func (b *Bucket) start(ctx context.Context, dsn string) error {
	// The driver writes tiles as it starts, so it must not get a bucket that is not this database's.
	// A new database has no head yet, and the driver reports one that is out of reach.
	if head, err := b.Head(ctx); err == nil {
		for _, file := range storage.Edge(head.Size) {
			_, err = b.Read(ctx, file.Path())
			if errors.Is(err, fs.ErrNotExist) {
				_, err = b.Read(ctx, file.Full().Path()) // another server may have filled it since
			}
			if errors.Is(err, fs.ErrNotExist) {
				return fmt.Errorf("%w: the database counts %d entries, and the bucket lacks %s. "+
					"Name the bucket that goes with this database, or restore both",
					storage.ErrDamaged, head.Size, file.Path())
			}
		}
	}
	// With no SDKConfig, Tessera would look for a cloud's metadata service.
	d, err := aws.New(ctx, aws.Config{
		SDKConfig: &b.store.Config, S3Options: Options, Bucket: b.store.Bucket, BucketPrefix: b.store.Prefix,
		DSN: dsn, MaxOpenConns: 8, MaxIdleConns: 4,
	})
	if err == nil {
		b.add, err = storage.Start(ctx, d, record.MaxBatch, queueAge)
	}
	return err
}

func (b *Bucket) String() string { return b.store.String() }

// Close stops the driver. Entries that are still in MySQL wait for another server.
func (b *Bucket) Close() error {
	b.stop()
	return b.db.Close()
}

// Ready reports whether the database answers.
func (b *Bucket) Ready(ctx context.Context) error { return b.db.PingContext(ctx) }

// Append returns once MySQL has committed the entries.
func (b *Bucket) Append(ctx context.Context, entries []*tessera.Entry) ([]uint64, error) {
	return storage.Add(ctx, b.add, entries)
}

// Head reads Tessera's tables, whose version the driver checks when it starts.
func (b *Bucket) Head(ctx context.Context) (head storage.Head, err error) {
	var root []byte
	err = b.db.QueryRowContext(ctx, "SELECT seq, rootHash, next FROM IntCoord JOIN SeqCoord USING (id) WHERE id = 0").
		Scan(&head.Size, &root, &head.Next)
	if err == nil && (copy(head.Root[:], root) != len(head.Root) || head.Next < head.Size) {
		err = fmt.Errorf("%w: the tables IntCoord and SeqCoord disagree", storage.ErrDamaged)
	}
	return head, err
}

// Lock takes the right to publish. MySQL frees it if this process dies.
func (b *Bucket) Lock(ctx context.Context) (unlock func(), err error) {
	conn, err := b.db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	unlock = func() {
		if _, err := conn.ExecContext(context.WithoutCancel(ctx), "DO RELEASE_LOCK("+lockName+")"); err != nil {
			// A connection that may hold the lock must not go back into the pool.
			conn.Raw(func(any) error { return sqldriver.ErrBadConn })
		}
		conn.Close()
	}
	for held := false; !held; {
		if err := conn.QueryRowContext(ctx, "SELECT GET_LOCK("+lockName+", 1)").Scan(&held); err != nil {
			unlock()
			return nil, err
		}
	}
	return unlock, nil
}

// Read returns one of the log's files.
func (b *Bucket) Read(ctx context.Context, path string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	object, err := b.store.Get(ctx, path)
	if err != nil {
		return nil, err
	}
	defer object.Close()
	data, err := io.ReadAll(io.LimitReader(object, maxObject+1))
	if len(data) > maxObject {
		return nil, fmt.Errorf("%w: %s has more than %d bytes", storage.ErrDamaged, path, maxObject)
	}
	return data, err
}

// Write replaces one of the log's files.
func (b *Bucket) Write(ctx context.Context, path string, data []byte) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return b.store.Put(ctx, path, bytes.NewReader(data))
}

// RemoveAll removes a folder of partial tiles, if there is one.
func (b *Bucket) RemoveAll(ctx context.Context, dir string) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return b.store.RemoveAll(ctx, dir)
}
