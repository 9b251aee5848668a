package aws

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"gopkg.in/ini.v1"

	"github.com/machineguard/machineguard/internal/cloud/connect"
)

// The files of the credentials folder.
const (
	fileCredentials = "credentials"
	fileKeyID       = "aws_access_key_id"
	fileSecretKey   = "aws_secret_access_key"
	fileToken       = "aws_session_token"
	fileCABundle    = "ca-bundle.pem"
)

// unsupported are the keys that make the SDK run a program, ask a metadata service or read other files.
var unsupported = []string{"credential_process", "credential_source", "source_profile", "sso_session", "sso_start_url"}

// profile is all that we take from the Secret. The SDK's own loader is not used: its chain ends at the metadata service.
type profile struct {
	keyID, secretKey, sessionToken  string
	roleARN, tokenFile, sessionName string
	region                          string
	// ec2URL and stsURL are empty for AWS's own endpoints.
	ec2URL, stsURL string
}

func parseProfile(secret connect.Secret) (profile, error) {
	file, err := credentialsFile(secret)
	if err != nil {
		return profile{}, err
	}
	section := file.Section("default")
	value := func(key string) string { return section.Key(key).Value() }
	for _, key := range unsupported {
		if value(key) != "" {
			return profile{}, fmt.Errorf("%s is not supported: use static keys, or role_arn with web_identity_token_file", key)
		}
	}
	p := profile{
		keyID: value(fileKeyID), secretKey: value(fileSecretKey), sessionToken: value(fileToken),
		roleARN: value("role_arn"), tokenFile: value("web_identity_token_file"),
		sessionName: cmp.Or(value("role_session_name"), "machineguard"),
		region:      cmp.Or(os.Getenv("AWS_REGION"), value("region")),
	}
	switch {
	case (p.roleARN == "") != (p.tokenFile == ""):
		return profile{}, errors.New("role_arn and web_identity_token_file go together")
	case p.roleARN == "" && (p.keyID == "" || p.secretKey == ""):
		return profile{}, fmt.Errorf("there is neither a %s file with keys or a role under [default], nor both %s and %s",
			fileCredentials, fileKeyID, fileSecretKey)
	}
	if p.ec2URL, err = endpoint(file, "ec2"); err != nil {
		return profile{}, err
	}
	if p.stsURL, err = endpoint(file, "sts"); err != nil {
		return profile{}, err
	}
	return p, nil
}

// credentialsFile prefers the ini file to the single keys, as the provider does.
func credentialsFile(secret connect.Secret) (*ini.File, error) {
	content := secret[fileCredentials]
	if strings.TrimSpace(content) == "" {
		file := ini.Empty()
		for _, key := range []string{fileKeyID, fileSecretKey, fileToken} {
			file.Section("default").Key(key).SetValue(strings.TrimSpace(secret[key]))
		}
		return file, nil
	}
	options := ini.LoadOptions{InsensitiveKeys: true, AllowNestedValues: true, SpaceBeforeInlineComment: true}
	file, err := ini.LoadSources(options, []byte(content))
	if err != nil {
		// The parser's own text quotes the line.
		return nil, errors.New(fileCredentials + " is not an ini file of [sections] and key = value lines")
	}
	return file, nil
}

// endpoint looks for a service's URL where the AWS CLI does, in the same order.
func endpoint(file *ini.File, service string) (string, error) {
	section := file.Section("default")
	var listed string
	for _, line := range file.Section("services " + section.Key("services").Value()).Key(service).NestedValues() {
		if key, value, _ := strings.Cut(line, "="); strings.TrimSpace(key) == "endpoint_url" {
			listed = strings.TrimSpace(value)
		}
	}
	url := cmp.Or(os.Getenv("AWS_ENDPOINT_URL_"+strings.ToUpper(service)), os.Getenv("AWS_ENDPOINT_URL"),
		listed, section.Key("endpoint_url").Value())
	if url == "" {
		return "", nil
	}
	_, err := connect.ParseEndpoint("the "+service+" endpoint", url)
	return url, err
}
