package integration

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// installLake returns the folder that scripts/servers/lake fills.
var installLake = sync.OnceValues(func() (string, error) {
	if output, err := exec.Command("../scripts/servers/lake").CombinedOutput(); err != nil {
		return "", fmt.Errorf("install the lake's tools: %w\n%s", err, output)
	}
	return filepath.Abs("../.tools/servers")
})

// lakeTool runs testdata/lake/lake.py.
func lakeTool(t *testing.T, command, argument string) string {
	t.Helper()
	galeBinary(t)
	tools, err := installLake()
	check(t, err)
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), filepath.Join(tools, "lake/bin/python"), "testdata/lake/lake.py", command, argument)
	cmd.Stderr, cmd.Env = &stderr, append(os.Environ(), "TZ=UTC", "PYTHONUTF8=1")
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %s: %v\n%s", command, argument, err, &stderr)
	}
	return strings.TrimSpace(string(output))
}

func expectDuckDB(t *testing.T, query string, want ...string) {
	t.Helper()
	if got := lakeTool(t, "sql", query); got != strings.Join(want, "\n") {
		t.Errorf("%s\ngives\n%s\nwant\n%s", query, got, strings.Join(want, "\n"))
	}
}

const s3Key, s3Secret, s3Bucket = "test-key", "test-secret-4711", "lake"

// objectStore is a SeaweedFS with one bucket.
type objectStore struct {
	*server
	client *minio.Client
}

func startObjectStore(t *testing.T) *objectStore {
	s := &objectStore{server: newServer(t)}
	tools, err := installLake()
	check(t, err)
	identities := writeFile(t, s.path("s3.json"), fmt.Sprintf(
		`{"identities": [{"name": "test", "credentials": [{"accessKey": %q, "secretKey": %q}], "actions": ["Admin", "Read", "Write", "List"]}]}`, s3Key, s3Secret))
	s.command = []string{filepath.Join(tools, "seaweedfs/bin/weed"), "-logtostderr", "server", "-dir", s.dir, "-ip", "127.0.0.1", "-ip.bind", "127.0.0.1", "-s3.ip.bind", "127.0.0.1",
		"-master.telemetry=false", "-master.volumeSizeLimitMB", "64", "-volume.max", "40", "-volume.minFreeSpace", "0", "-master.peers", "none",
		"-filer", "-filer.localSocket", s.path("filer.sock"), "-s3", "-s3.config", identities, "-s3.localSocket", s.path("s3.sock"), "-s3.port.iceberg", "0"}
	for i, part := range []string{"s3", "master", "volume", "filer"} {
		s.command = append(s.command, fmt.Sprintf("-%s.port=%d", part, s.port+2*i), fmt.Sprintf("-%s.port.grpc=%d", part, s.port+2*i+1))
	}
	s.client, err = minio.New(s.address(), &minio.Options{Creds: credentials.NewStaticV4(s3Key, s3Secret, ""), Region: "us-east-1", MaxRetries: 1})
	check(t, err)
	s.ready = func() error {
		_ = s.client.MakeBucket(t.Context(), s3Bucket, minio.MakeBucketOptions{}) // the write shows whether it is there
		_, err := s.client.PutObject(t.Context(), s3Bucket, "ready", strings.NewReader("yes"), 3, minio.PutObjectOptions{})
		return err
	}
	s.start()
	return s
}

// s3Env leads gale to an address, and to no credentials of the machine's.
func s3Env(address string) []string {
	return []string{"AWS_ENDPOINT_URL=http://" + address, "AWS_ENDPOINT_URL_S3=", "AWS_REGION=us-east-1", "AWS_ACCESS_KEY_ID=" + s3Key, "AWS_SECRET_ACCESS_KEY=" + s3Secret,
		"AWS_SESSION_TOKEN=", "AWS_CONFIG_FILE=/dev/null", "AWS_SHARED_CREDENTIALS_FILE=/dev/null", "AWS_EC2_METADATA_DISABLED=true"}
}

// cutting returns a proxy that ends each connection at a random byte of its answers, up to a most, and counts those.
func (s *objectStore) cutting(t *testing.T, most int64) (*proxy, *atomic.Int64) {
	var cuts atomic.Int64
	return startProxy(t, "127.0.0.1:0", s.address(), func(client io.Writer, server io.Reader) {
		if _, err := io.CopyN(client, server, rand.Int64N(most)); err == nil {
			cuts.Add(1)
		}
	}), &cuts
}

func (s *objectStore) put(t *testing.T, key, content string) {
	t.Helper()
	_, err := s.client.PutObject(t.Context(), s3Bucket, key, strings.NewReader(content), int64(len(content)), minio.PutObjectOptions{DisableContentSha256: true})
	check(t, err)
}

// take moves the objects with a prefix and a suffix into a folder, as a reader that consumes them would. None may come twice.
func (s *objectStore) take(t *testing.T, prefix, suffix, folder string) error {
	for object := range s.client.ListObjectsIter(t.Context(), s3Bucket, minio.ListObjectsOptions{Prefix: prefix, Recursive: true}) {
		path := filepath.Join(folder, strings.TrimPrefix(object.Key, prefix))
		if object.Err != nil {
			return object.Err
		} else if !strings.HasSuffix(path, suffix) {
			continue
		} else if _, err := os.Stat(path); err == nil {
			t.Fatalf("%s has appeared again", object.Key)
		}
		if err := cmp.Or(s.client.FGetObject(t.Context(), s3Bucket, object.Key, path, minio.GetObjectOptions{}),
			s.client.RemoveObject(t.Context(), s3Bucket, object.Key, minio.RemoveObjectOptions{})); err != nil {
			t.Fatal(err)
		}
	}
	return nil
}

func (s *objectStore) noUploads(t *testing.T, prefix string) error {
	page, err := minio.Core{Client: s.client}.ListMultipartUploads(t.Context(), s3Bucket, prefix, "", "", "", 1000)
	if len(page.Uploads) > 0 {
		return fmt.Errorf("uploads are left: %v", page.Uploads)
	}
	return err
}
