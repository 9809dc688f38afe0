// Package dbformat spells the names and ids in the occ_ tables. All of it is a stored format: what
// one release has written, every later one must find under the same name, so nothing here may change.
package dbformat

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// Digest hashes a list of strings. Each goes with its length, so ("ab", "c") and ("a", "bc") differ.
func Digest(parts ...string) []byte {
	data := make([]byte, 0, 256)
	for _, part := range parts {
		data = binary.BigEndian.AppendUint64(data, uint64(len(part)))
		data = append(data, part...)
	}
	sum := sha256.Sum256(data)
	return sum[:]
}

// NewID returns a unique id of 16 bytes. Ids sort by time, which keeps an index compact.
func NewID() []byte {
	id := make([]byte, 16)
	binary.BigEndian.PutUint64(id, uint64(time.Now().UnixMicro())<<8)
	_, _ = rand.Read(id[7:]) // it cannot fail
	return id
}

// NewOpID returns the id of a commit, or of a run of a request. It is a byte shorter than
// in format 1, so that what was written before tenants were kept apart can be told.
func NewOpID() []byte { return NewID()[:15] }

// IsFormat1 reports whether the id of a commit, or of a run of a request, was written in format 1.
func IsFormat1(op []byte) bool { return len(op) == 16 }

// IsOpID reports whether bytes have the length of a commit's id, in any format.
func IsOpID(op []byte) bool { return len(op) == 15 || IsFormat1(op) }

// CopyOpID takes the place of a commit's id in a record that is only the copy of one in another scope.
// It marks the copy, so that no third scope inherits it.
const CopyOpID = "twin"

// The first byte of a stored key says whose it is, so that no caller can name one of occ's.
const (
	CallersKey = 'k' // from Idempotent
	StepKey    = 's' // of a write inside Once
	OwnKey     = 'o' // of a commit that has to be safe to send again
	SchemaKey  = 'n' // of a schema that is older than format 2, from the migration
	ScopedKey  = 't' // any of those, in a scope
	PrunedKey  = 'p' // the whole of the key that says how far the audit log has been pruned
)

// A QueueID identifies a row's queue in occ_turns, without showing its key.
type QueueID [16]byte

const (
	// maxIndexed is the length in bytes of the longest text in an indexed column.
	maxIndexed = 255
	// keptPrefix is how many bytes of a longer text are kept, in front of its hash.
	keptPrefix = 180
)

// Shorten fits text into an indexed column. Different texts stay different.
func Shorten(text string) string {
	if len(text) <= maxIndexed {
		return text
	}
	cut := keptPrefix
	for cut > 0 && !utf8.RuneStart(text[cut]) {
		cut--
	}
	return fmt.Sprintf(`%s\#%x`, text[:cut], sha256.Sum256([]byte(text)))
}

// maxText bounds a reason. A longer one is cut, since to refuse it would throw away a
// decision that has been paid for.
const maxText = 4096

// CleanText makes text fit every engine's text column.
func CleanText(text string) string {
	text = strings.ReplaceAll(text, "\x00", "\uFFFD")
	text = strings.ToValidUTF8(text, "\uFFFD")
	text = text[:min(len(text), maxText)]
	return strings.ToValidUTF8(text, "") // the cut may have split a character
}

// IsBlank reports whether text has nothing that a person would see.
func IsBlank(text string) bool {
	const brailleBlank = 0x2800
	return !strings.ContainsFunc(text, func(c rune) bool {
		return c != brailleBlank && !unicode.In(c, unicode.Z, unicode.M, unicode.Cc, unicode.Cf, unicode.Other_Default_Ignorable_Code_Point)
	})
}
