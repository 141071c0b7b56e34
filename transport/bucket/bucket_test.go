package bucket

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// serveAWS answers for S3, STS and an instance's metadata on loopback. An object's text is the Authorization of its request.
func serveAWS(t *testing.T) (url string) {
	const role = `"AccessKeyId": "role-key", "SecretAccessKey": "s", "Token": "t", "Expiration": "2999-01-01T00:00:00Z"`
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.FormValue("WebIdentityToken") == "web-token":
			fmt.Fprint(w, `<AssumeRoleWithWebIdentityResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/"><AssumeRoleWithWebIdentityResult><Credentials>
				<AccessKeyId>web-key</AccessKeyId><SecretAccessKey>s</SecretAccessKey><Expiration>2999-01-01T00:00:00Z</Expiration>
				</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`)
		case r.URL.Path == "/latest/api/token" || strings.HasSuffix(r.URL.Path, "/security-credentials/"):
			fmt.Fprint(w, "name")
		case strings.HasSuffix(r.URL.Path, "/security-credentials/name"):
			fmt.Fprint(w, `{"Code": "Success", `+role+`}`)
		case r.Header.Get("Authorization") == "":
			http.Error(w, "<Error><Code>AccessDenied</Code></Error>", http.StatusForbidden)
		default:
			w.Header().Set("Last-Modified", "Sun, 01 Mar 2026 00:00:00 GMT")
			fmt.Fprint(w, r.Header.Get("Authorization"))
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestCredentialsComeFromTheUsualPlacesAndAreNotShown(t *testing.T) {
	url, dir := serveAWS(t), t.TempDir()
	for name, text := range map[string]string{
		"keys":    "[default]\naws_access_key_id = file-key\naws_secret_access_key = s\n[work]\naws_access_key_id = work-key\naws_secret_access_key = s\n",
		"config":  "[profile work]\nregion = eu-north-1\n[profile admin]\nrole_arn = x\n",
		"damaged": "[default]\nthe-secret\n",
		"token":   "web-token",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	const files = "AWS_SHARED_CREDENTIALS_FILE=DIR/keys AWS_CONFIG_FILE=DIR/config "
	for env, want := range map[string]string{
		files + "AWS_ACCESS_KEY_ID=env-key AWS_SECRET_ACCESS_KEY=s": "Credential=env-key/",
		files:                                  "Credential=file-key/",
		files + "AWS_PROFILE=work AWS_REGION=": "/eu-north-1/s3/",
		files + "AWS_PROFILE=admin":            "role_arn",
		files + "AWS_PROFILE=none":             "AWS_PROFILE is none",
		files + "AWS_WEB_IDENTITY_TOKEN_FILE=DIR/token AWS_ROLE_ARN=role": "Credential=web-key/",
		"AWS_SHARED_CREDENTIALS_FILE=DIR/damaged":                         "damaged",
		"AWS_SECRET_ACCESS_KEY=the-secret":                                "must both be set",
		"AWS_ENDPOINT_URL=http://a:the-secret@127.0.0.1":                  "must have the form",
		"AWS_EC2_METADATA_DISABLED=":                                      "Credential=role-key/",
		"":                                                                "no credentials were found",
	} {
		t.Run(want, func(t *testing.T) {
			for _, setting := range os.Environ() {
				if name, _, _ := strings.Cut(setting, "="); strings.HasPrefix(name, "AWS_") {
					t.Setenv(name, "")
				}
			}
			for setting := range strings.FieldsSeq("HOME=DIR AWS_REGION=us-east-1 AWS_EC2_METADATA_DISABLED=true AWS_EC2_METADATA_SERVICE_ENDPOINT=" + url + " AWS_ENDPOINT_URL=" + url + " " + env) {
				name, value, _ := strings.Cut(setting, "=")
				t.Setenv(name, strings.ReplaceAll(value, "DIR", dir))
			}
			var got []byte
			c, err := New(Config{})
			if err == nil {
				got, _, err = c.Get(t.Context(), "s3://bucket/key")
			}
			if said := fmt.Sprint(string(got), err); !strings.Contains(said, want) || strings.Contains(said, "the-secret") {
				t.Errorf("%s gives %s", env, said)
			}
		})
	}
}

func TestAURLWithCredentialsIsRefusedUnseen(t *testing.T) {
	if _, _, err := Split("s3://key:the/secret@bucket/x"); err == nil || strings.Contains(err.Error(), "the/") || strings.Contains(err.Error(), "key:") {
		t.Error(err)
	}
}
