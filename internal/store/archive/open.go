package archive

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/logging"
	"gocloud.dev/blob"
	"gocloud.dev/blob/s3blob"
)

// answerWithin is how long S3 may take to begin an answer.
const answerWithin = 10 * time.Second

// place is a folder, or else a bucket.
type place struct {
	folder                           string
	bucket, prefix, region, endpoint string
	pathStyle                        bool
}

// Open takes a file:// or s3:// URL. It works while the archive is away.
func Open(ctx context.Context, address string) (*Archive, error) {
	p, err := parse(address)
	switch {
	case err != nil:
		return nil, fmt.Errorf("the archive's URL %w", err)
	case p.folder != "":
		return Over(Folder(p.folder)), nil
	}
	return openS3(ctx, p)
}

// CheckURL says what is wrong with an archive's URL, and repeats no part of it. One that passes holds no secret.
func CheckURL(address string) error {
	_, err := parse(address)
	return err
}

func parse(address string) (place, error) {
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Scheme != "file" && u.Scheme != "s3" || u.Opaque != "" || u.Fragment != "" || strings.HasSuffix(address, " "):
		return place{}, errors.New("must be like file:///var/lib/remit-archive or s3://bucket/prefix?region=eu-west-1")
	case u.User != nil || u.Scheme == "s3" && strings.ContainsAny(u.Host+u.Path, ":@"): // a key with a slash parses as a path
		return place{}, errors.New("must have no credentials or port: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and name another server with ?endpoint=")
	case u.Scheme == "s3":
		return parseS3(u)
	case u.Host != "" || u.RawQuery != "" || len(u.Path) < 2 || strings.HasPrefix(u.Path, "/~"):
		return place{}, errors.New("must name a folder by its whole path, after three slashes and with no options, as in file:///var/lib/remit-archive")
	}
	if filepath.VolumeName(u.Path[1:]) != "" { // file:///C:/archive
		u.Path = u.Path[1:]
	}
	return place{folder: filepath.Clean(u.Path)}, nil
}

func parseS3(u *url.URL) (place, error) {
	options, err := url.ParseQuery(u.RawQuery)
	p := place{bucket: u.Host, region: options.Get("region"), endpoint: options.Get("endpoint")}
	if prefix := strings.Trim(u.Path, "/"); prefix != "" {
		p.prefix = prefix + "/"
	}
	if err == nil && options.Has("use_path_style") {
		p.pathStyle, err = strconv.ParseBool(options.Get("use_path_style"))
	}
	for _, known := range []string{"region", "endpoint", "use_path_style"} {
		options.Del(known)
	}
	server, bad := url.Parse(p.endpoint)
	switch {
	case p.bucket == "":
		return place{}, errors.New("must name a bucket, as in s3://bucket/prefix")
	case strings.Contains(u.Host+u.Path, "&") || strings.ContainsAny(p.region, "?/=, "):
		return place{}, errors.New("must end with its options, after one ? and joined by &, as in s3://bucket/prefix?region=eu-west-1&use_path_style=true")
	case err != nil || len(options) > 0:
		return place{}, errors.New("may have only the options region, endpoint and use_path_style (true or false)")
	case p.endpoint != "" && (bad != nil || server.Scheme != "http" && server.Scheme != "https" || server.Host == "" || strings.ContainsAny(p.endpoint, "@?#")):
		return place{}, errors.New("must have an endpoint like https://s3.example.com, with no credentials or query")
	}
	return p, nil
}

func openS3(ctx context.Context, p place) (*Archive, error) {
	transport := awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) { t.ResponseHeaderTimeout = answerWithin })
	cfg, err := awsconfig.LoadDefaultConfig(ctx, awsconfig.WithRegion(p.region), awsconfig.WithHTTPClient(transport), awsconfig.WithLogger(logging.Nop{}))
	if err != nil {
		return nil, fmt.Errorf("read the AWS settings for the archive: %w", err)
	}
	if cfg.Region == "" {
		return nil, errors.New("the archive's URL needs a region, as in s3://bucket?region=eu-west-1, unless AWS_REGION is set")
	}
	if p.endpoint != "" { // not every other server takes AWS's newer checksums
		cfg.BaseEndpoint, cfg.RequestChecksumCalculation = &p.endpoint, aws.RequestChecksumCalculationWhenRequired
	}
	client := s3.NewFromConfig(cfg, func(o *s3.Options) { o.UsePathStyle = p.pathStyle })
	return newArchive(func(prefix string) *blob.Bucket {
		// This fails only without a client or a name.
		bucket, _ := s3blob.OpenBucket(context.WithoutCancel(ctx), client, p.bucket, &s3blob.Options{RequestChecksumCalculation: cfg.RequestChecksumCalculation})
		return blob.PrefixedBucket(bucket, p.prefix+prefix)
	}), nil
}
