// Package bucket is gale's client of S3 and of the stores that speak its protocol. It takes s3:// URLs.
package bucket

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"
)

// Scheme begins every URL.
const Scheme = "s3://"

const (
	// silence is how long a connection may carry nothing before its request fails.
	silence = 20 * time.Second
	// tries is how often in a row a request is made before its error is returned.
	tries = 4
)

// Config overrules what the environment and AWS's shared files say.
type Config struct {
	// Endpoint is the URL of a store other than AWS's.
	Endpoint, Region string
	// SessionToken goes with a temporary key.
	AccessKey, SecretKey, SessionToken string
}

// Client makes requests. Any goroutine may use it.
type Client struct {
	core minio.Core
	keys *keyFinder
}

// The errors that callers tell apart, besides fs.ErrNotExist and fs.ErrPermission.
var (
	ErrChanged  = errors.New("the object has changed")
	ErrNoUpload = errors.New("the upload has been completed or aborted")
)

// New makes no request.
func New(config Config) (*Client, error) {
	region := cmp.Or(config.Region, os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"), profileSetting("region"))
	endpoint, err := url.Parse(cmp.Or(config.Endpoint, os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), profileSetting("endpoint_url"), awsEndpoint(region)))
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.Host == "" || endpoint.User != nil || strings.Trim(endpoint.Path, "/") != "" {
		return nil, errors.New("S3's endpoint, such as AWS_ENDPOINT_URL, must have the form https://HOST or http://HOST:PORT") // the text could hold a password
	}
	transport, err := newTransport()
	if err != nil {
		return nil, err
	}
	c := &Client{keys: &keyFinder{config: config, region: region}}
	c.core.Client, err = minio.New(endpoint.Host, &minio.Options{
		Creds: credentials.New(c.keys), Secure: endpoint.Scheme == "https", Region: region, Transport: transport, MaxRetries: tries,
	})
	if err != nil {
		return nil, err
	}
	c.core.SetS3EnableDualstack(false) // which a private network's endpoint may not serve
	return c, nil
}

func awsEndpoint(region string) string {
	switch {
	case region == "":
		return "https://s3.amazonaws.com" // each bucket is asked for its region
	case strings.HasPrefix(region, "cn-"):
		return "https://s3." + region + ".amazonaws.com.cn"
	}
	return "https://s3." + region + ".amazonaws.com"
}

func newTransport() (*http.Transport, error) {
	transport, err := minio.DefaultTransport(true)
	if err != nil {
		return nil, err
	}
	transport.IdleConnTimeout = silence / 2
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := (&net.Dialer{Timeout: silence / 2}).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return impatient{conn}, nil
	}
	if bundle := cmp.Or(os.Getenv("AWS_CA_BUNDLE"), profileSetting("ca_bundle")); bundle != "" {
		pem, err := os.ReadFile(bundle)
		if transport.TLSClientConfig.RootCAs = x509.NewCertPool(); !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("read AWS_CA_BUNDLE: %w", cmp.Or(err, fmt.Errorf("%s has no certificate", bundle)))
		}
	}
	return transport, nil
}

// impatient is a connection that fails after a silence, however long its request takes.
type impatient struct{ net.Conn }

func (c impatient) Read(buf []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(silence)) // the read fails if this does
	return c.Conn.Read(buf)
}

func (c impatient) Write(buf []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(silence)) // the write fails if this does
	return c.Conn.Write(buf)
}

// Split returns a URL's bucket and key. The key is taken as it is written, with no unescaping.
func Split(location string) (bucket, key string, _ error) {
	rest, isS3 := strings.CutPrefix(location, Scheme)
	bucket, key, _ = strings.Cut(rest, "/")
	switch {
	case strings.Contains(rest, "@") && strings.Contains(bucket, ":") || strings.Contains(bucket, "@"):
		return "", "", errors.New("an s3:// URL takes no credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	case !isS3:
		return "", "", errors.New("the only kind of URL that gale takes here is s3://BUCKET/KEY")
	case s3utils.CheckValidBucketName(bucket) != nil:
		return "", "", fmt.Errorf("%q is not the name of a bucket; write s3://BUCKET/KEY, and name another server than AWS's in AWS_ENDPOINT_URL", bucket)
	}
	return bucket, key, nil
}

// failure is an error of the store, which is also one of those that callers tell apart.
type failure struct {
	text string
	kind error
}

func (f failure) Error() string        { return f.text }
func (f failure) Is(target error) bool { return target == f.kind }

// explain keeps only an error's text, so that the io.EOF of a closed connection cannot pass for the end of an object.
func (c *Client) explain(action, location string, err error) error {
	if err == nil {
		return nil
	}
	answer := minio.ToErrorResponse(err)
	f := failure{text: fmt.Sprintf("%s %s: %v", action, location, err)}
	if answer.Code != "" && !strings.Contains(f.text, answer.Code) {
		f.text += " (" + answer.Code + ")"
	}
	switch answer.Code {
	case minio.NoSuchKey:
		f.kind = fs.ErrNotExist
	case minio.NoSuchUpload:
		f.kind = ErrNoUpload
	case minio.PreconditionFailed, "ConditionalRequestConflict":
		f.kind = ErrChanged
	case minio.NotImplemented:
		f.kind = errors.ErrUnsupported
	case minio.AccessDenied, "InvalidObjectState":
		if f.kind = fs.ErrPermission; c.keys.anonymous.Load() {
			f.text, f.kind = f.text+"; no credentials were found in AWS_ACCESS_KEY_ID, the shared files or a role", nil
		}
	}
	return f
}
