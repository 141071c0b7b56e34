package bucket

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"
	"gopkg.in/ini.v1"
)

// keyFinder looks for credentials where AWS's own tools do, and in their order. With none, requests are anonymous.
// A place that is named and fails is an error, since the next could be another identity.
type keyFinder struct {
	config Config
	region string
	// found is nil unless the credentials are a role's. Others are looked for again at renewAt, so that a file may change.
	found     credentials.Provider
	renewAt   time.Time
	anonymous atomic.Bool
}

func (f *keyFinder) IsExpired() bool {
	if f.found != nil {
		return f.found.IsExpired()
	}
	return time.Now().After(f.renewAt)
}

func (f *keyFinder) Retrieve() (credentials.Value, error) { return f.RetrieveWithCredContext(nil) }

func (f *keyFinder) RetrieveWithCredContext(cc *credentials.CredContext) (credentials.Value, error) {
	f.found, f.renewAt = nil, time.Time{}
	value, err := f.find(cc)
	if err != nil {
		return credentials.Value{}, fmt.Errorf("find AWS credentials: %w", err)
	}
	if f.anonymous.Store(value.AccessKeyID == ""); value.AccessKeyID == "" {
		value.SignerType = credentials.SignatureAnonymous
	}
	f.renewAt = time.Now().Add(30 * time.Second)
	return value, nil
}

func (f *keyFinder) find(cc *credentials.CredContext) (credentials.Value, error) {
	if c := f.config; c.AccessKey != "" {
		return credentials.Value{AccessKeyID: c.AccessKey, SecretAccessKey: c.SecretKey, SessionToken: c.SessionToken, SignerType: credentials.SignatureV4}, nil
	}
	if value, _ := new(credentials.EnvAWS).RetrieveWithCredContext(cc); value.AccessKeyID != "" && value.SecretAccessKey != "" {
		return value, nil
	} else if value.AccessKeyID+value.SecretAccessKey != "" {
		return value, errors.New("AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY must both be set")
	}
	role := &credentials.IAM{Region: f.region, Client: &http.Client{Timeout: silence}}
	if os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE") != "" {
		role.Endpoint = cmp.Or(os.Getenv("AWS_ENDPOINT_URL_STS"), os.Getenv("AWS_ENDPOINT_URL"))
		return f.assume(role, cc)
	}
	if value, err := f.fromFiles(cc); err != nil || value.AccessKeyID != "" {
		return value, err
	}
	if os.Getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI")+os.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI") != "" {
		return f.assume(role, cc)
	}
	if strings.EqualFold(os.Getenv("AWS_EC2_METADATA_DISABLED"), "true") {
		return credentials.Value{}, nil
	}
	role.Endpoint = os.Getenv("AWS_EC2_METADATA_SERVICE_ENDPOINT")
	role.Client.Transport = &http.Transport{DialContext: (&net.Dialer{Timeout: time.Second}).DialContext, DisableKeepAlives: true} // never through a proxy
	if value, err := f.assume(role, cc); err == nil {
		return value, nil
	}
	return credentials.Value{}, nil // the machine is no instance, or has no role
}

func (f *keyFinder) assume(role credentials.Provider, cc *credentials.CredContext) (credentials.Value, error) {
	value, err := role.RetrieveWithCredContext(cc)
	if err == nil {
		f.found = role
	}
	return value, err
}

func (f *keyFinder) fromFiles(cc *credentials.CredContext) (credentials.Value, error) {
	if profileSetting("role_arn") != "" {
		return credentials.Value{}, fmt.Errorf("the profile %s has a role_arn, which gale does not assume; give it a credential_process", profile())
	}
	files := new(credentials.FileAWSCredentials)
	value, err := files.RetrieveWithCredContext(cc)
	switch absent := errors.Is(err, fs.ErrNotExist) || err != nil && strings.Contains(err.Error(), "does not exist"); {
	case err == nil && !value.Expiration.IsZero():
		f.found = files
	case err == nil:
	case absent && os.Getenv("AWS_PROFILE") == "":
		return credentials.Value{}, nil
	case absent:
		return value, fmt.Errorf("AWS_PROFILE is %s, and the shared files have no such profile", profile())
	default: // the library's own message may quote a line of the file
		return value, fmt.Errorf("the profile %s of the shared files gives none: a file is unreadable or damaged, a key is missing, or its login has expired", profile())
	}
	return value, nil
}

func profile() string { return cmp.Or(os.Getenv("AWS_PROFILE"), "default") }

// profileSetting returns a value from the shared config file, or "".
func profileSetting(key string) string {
	home, _ := os.UserHomeDir() // without one there is no such file
	file, err := ini.Load(cmp.Or(os.Getenv("AWS_CONFIG_FILE"), filepath.Join(home, ".aws", "config")))
	if err != nil {
		return ""
	} else if profile() == "default" && file.HasSection("default") {
		return file.Section("default").Key(key).String()
	}
	return file.Section("profile " + profile()).Key(key).String()
}
