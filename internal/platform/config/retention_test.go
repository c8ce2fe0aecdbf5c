package config

import (
	"strings"
	"testing"
)

func TestTheArchivesSettingsAreCheckedAndNoSecretIsRepeated(t *testing.T) {
	for settings, want := range map[string]string{
		`archive: "file:///srv/remit archive", ledger_secs: 60`:                                   "",
		`archive: "s3://records/remit?region=eu-west-1&endpoint=http://s3:9000&use_path_style=1"`: "",

		`ledger_secs: 60`: "needs retention.archive",
		`archive: "file:///srv/a", ledger_secs: -1`:                        "retention.ledger_secs",
		`archive: "/srv/hunter2"`:                                          "must be like file:///",
		`archive: "gs://hunter2"`:                                          "must be like file:///",
		`archive: "file://hunter2/archive"`:                                "three slashes",
		`archive: "file:///~/hunter2"`:                                     "whole path",
		`archive: "file:///srv/hunter2 "`:                                  "must be like",
		`archive: "s3://records/hunter2&region=eu-west-1"`:                 "must end with its options",
		`archive: "s3://records?region=eu-west-1/hunter2"`:                 "must end with its options",
		`archive: "s3://records?region=eu-west-1?endpoint=http://hunter2"`: "must end with its options",
		`archive: "s3:///hunter2"`:                                         "must name a bucket",
		`archive: "s3://key:hunter2@records"`:                              "no credentials",
		`archive: "s3://key:1/hunter2@records"`:                            "no credentials",
		`archive: "s3://key:hunter2/x@records"`:                            "must be like",
		`archive: "s3://records?secret_key=hunter2"`:                       "only the options",
		`archive: "s3://records?use_path_style=hunter2"`:                   "only the options",
		`archive: "s3://records?endpoint=https://key:hunter2@s3"`:          "no credentials",
		`archive: "s3://records?endpoint=https://s3/?key=hunter2"`:         "no credentials",
	} {
		_, err := load(t, "retention: {"+settings+"}", nil)
		if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2")) {
			t.Errorf("%s: got %v, want %q", settings, err, want)
		}
	}
}
