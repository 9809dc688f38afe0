package dbformat

import (
	"encoding/hex"
	"strings"
	"testing"
)

// These tests pin stored formats. A change here breaks the data of earlier releases.

func TestTheDigestIsLengthPrefixedSHA256(t *testing.T) {
	// printf '\0\0\0\0\0\0\0\1a\0\0\0\0\0\0\0\2bc' | sha256sum
	const want = "3fafa1cf2f19a7c1129beb20cf0983f73a489a221fc0dd2f16d1be292d089205"
	if got := hex.EncodeToString(Digest("a", "bc")); got != want {
		t.Errorf("got %s", got)
	}
}

func TestLongTextIsCutAndHashed(t *testing.T) {
	if long := Shorten(strings.Repeat("€", 100)); len(long) > 255 || Shorten(long) != long || !strings.HasPrefix(long, strings.Repeat("€", 60)+`\#`) {
		t.Errorf("got %s", long)
	}
}
