package s3log

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/aws-sdk-go-v2/feature/s3/manager"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go/logging"
)

// A Store is a prefix of a bucket.
type Store struct {
	Bucket, Prefix string
	Config         aws.Config // with [Options], it makes a client like this store's

	client *s3.Client
}

// Options makes a client work with servers other than Amazon's.
func Options(o *s3.Options) {
	if o.BaseEndpoint != nil {
		o.UsePathStyle = true
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
	}
}

// OpenStore returns the store at s3://BUCKET/PREFIX. The bucket must exist.
// Credentials, the region and the endpoint come from the AWS_ variables and the files in ~/.aws.
func OpenStore(ctx context.Context, location string) (*Store, error) {
	u, err := url.Parse(location)
	if err != nil || u.Scheme != "s3" || u.Host == "" || u.User != nil || u.Port()+u.RawQuery+u.Fragment != "" {
		return nil, errors.New("an S3 location is s3://BUCKET/PREFIX; " +
			"the server and the credentials come from AWS_ENDPOINT_URL and the other AWS_ variables")
	}
	// A missing key should be an error, not a silent call to a cloud's metadata service.
	metadata := imds.ClientDisabled
	if strings.EqualFold(os.Getenv("AWS_EC2_METADATA_DISABLED"), "false") {
		metadata = imds.ClientEnabled
	}
	cfg, err := config.LoadDefaultConfig(ctx,
		config.WithEC2IMDSClientEnableState(metadata), config.WithLogger(logging.Nop{}))
	if err != nil {
		return nil, fmt.Errorf("reading the AWS configuration: %w", err)
	}
	if _, err := cfg.Credentials.Retrieve(ctx); err != nil {
		return nil, fmt.Errorf("no credentials for S3: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "+
			"or AWS_EC2_METADATA_DISABLED=false for an instance's role (%w)", err)
	}
	cfg.Region = cmp.Or(cfg.Region, "us-east-1")
	s := &Store{u.Host, strings.Trim(u.Path, "/"), cfg, s3.NewFromConfig(cfg, Options)}
	if _, err := s.client.HeadBucket(ctx, &s3.HeadBucketInput{Bucket: &s.Bucket}); err != nil {
		return nil, fmt.Errorf("cannot use the bucket %s: check that it exists, and the credentials and "+
			"AWS_ENDPOINT_URL (%w)", s.Bucket, err)
	}
	return s, nil
}

func (s *Store) String() string { return "s3://" + path.Join(s.Bucket, s.Prefix) }

func (s *Store) key(name string) *string { return aws.String(path.Join(s.Prefix, name)) }

// Get opens an object. A missing one gives [fs.ErrNotExist].
func (s *Store) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	out, err := s.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &s.Bucket, Key: s.key(name)})
	if _, missing := errors.AsType[*types.NoSuchKey](err); missing {
		err = fs.ErrNotExist
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s/%s: %w", s, name, err)
	}
	return out.Body, nil
}

// Put stores an object of up to 156 GiB. It appears whole, in place of any other of that name.
func (s *Store) Put(ctx context.Context, name string, content io.Reader) error {
	uploader := manager.NewUploader(s.client, func(u *manager.Uploader) {
		u.PartSize, u.Concurrency = 16<<20, 2 // S3 takes 10,000 parts
		u.RequestChecksumCalculation = s.client.Options().RequestChecksumCalculation
	})
	_, err := uploader.Upload(ctx, &s3.PutObjectInput{
		Bucket: &s.Bucket, Key: s.key(name), Body: content, CacheControl: aws.String("no-cache"),
	})
	if err != nil {
		return fmt.Errorf("writing %s/%s: %w", s, name, err)
	}
	return nil
}

// RemoveAll deletes the objects in a folder.
func (s *Store) RemoveAll(ctx context.Context, dir string) error {
	pages := s3.NewListObjectsV2Paginator(s.client, &s3.ListObjectsV2Input{
		Bucket: &s.Bucket, Prefix: aws.String(*s.key(dir) + "/"),
	})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return fmt.Errorf("listing %s/%s: %w", s, dir, err)
		}
		for _, object := range page.Contents {
			_, err := s.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &s.Bucket, Key: object.Key})
			if err != nil {
				return fmt.Errorf("deleting from %s/%s: %w", s, dir, err)
			}
		}
	}
	return nil
}
