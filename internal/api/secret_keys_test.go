package api

import (
	"strings"
	"testing"
)

func TestKeysAreSecretByTheirWords(t *testing.T) {
	for _, tc := range []struct {
		keys              string
		metadata, content secrecy
	}{
		{keys: `drawing withdraw_to strawberry author authority secretary annonce tokenizer packaged boarding_pass
			passenger key monkey meta_key salt title`},
		{keys: "raw output_format rawResponse HTMLOutput workflows", metadata: secretText},
		{keys: "token input_tokens githubtoken session_tokens auth_type pass pass1", metadata: secretText, content: secretText},
		{keys: `password PassWord post_password _application_passwords user_pass user_activation_key jwt JWTValue auth OAuth
			AUTH_KEY LOGGED_IN_KEY SECURE_AUTH_SALT NONCE_SALT DB_PASSWORD pwd apikey APIKey x-api-key api_keys _wpnonce
			_ajax_nonce clientsecret secretkey secret2 SeCrEt accesstoken claimToken Set-Cookie Proxy-Authorization
			consumer_key raw_secret`, metadata: secretValue, content: secretValue},
	} {
		for key := range strings.FieldsSeq(tc.keys) {
			if got := secrecyInMetadata(wordsOf(key)); got != tc.metadata {
				t.Errorf("%s in metadata has secrecy %d, want %d", key, got, tc.metadata)
			}
			if got := secrecyInContent(wordsOf(key)); got != tc.content {
				t.Errorf("%s in content has secrecy %d, want %d", key, got, tc.content)
			}
		}
	}
}
