package occmcp

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/occkit/occkit/occ/internal/apischema"
)

// maxNameLength is OpenAI's limit for a tool's name, and Anthropic's and Gemini's for an argument's.
const maxNameLength = 64

// toolNameSyntax has the characters that OpenAI and Anthropic take. The rule for the first is Gemini's.
var toolNameSyntax = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]*$`)

func checkToolName(name string) error {
	if !toolNameSyntax.MatchString(name) || len(name) > maxNameLength {
		return fmt.Errorf("the APIs of models refuse this name: set Config.Name so that it starts with a letter, "+
			"and is at most %d ASCII letters, digits, hyphens and underscores", maxNameLength)
	}
	return nil
}

// refusedInArgumentName matches what Gemini refuses in the name of an argument, which is more than
// the others do: anything but ASCII letters, digits and underscores, and the place before a first digit.
var refusedInArgumentName = regexp.MustCompile(`[^A-Za-z0-9_]+|^([0-9])`)

// argumentName returns the name by which models know an argument: "min-cents" becomes "min_cents".
// Only the parameters of a service's queries can differ. The APIs have no rule for the names inside
// an argument, so columns keep theirs.
func argumentName(name string) string {
	mended := refusedInArgumentName.ReplaceAllString(name, "_$1")
	return mended[:min(len(mended), maxNameLength)]
}

// renameArguments gives each argument the name by which models know it.
func renameArguments(arguments []apischema.Property) ([]apischema.Property, error) {
	renamed := slices.Clone(arguments)
	originals := map[string]string{}
	for i, argument := range arguments {
		name := argumentName(argument.Name)
		if other, isTaken := originals[name]; isTaken {
			return nil, fmt.Errorf("models would know both %q and %q as %q: give the parameter a JSON tag of ASCII letters, digits and underscores",
				other, argument.Name, name)
		}
		originals[name] = argument.Name
		renamed[i].Name = name
	}
	return renamed, nil
}
