package migration

import (
	"bytes"
	"path/filepath"
	"strings"

	"github.com/occkit/occkit/internal/project"
	"github.com/occkit/occkit/internal/sqlscan"
)

// A tool is how a migration tool lays out a file. The zero tool stands for plain SQL files.
type tool struct {
	name       string
	signature  string // text, in lower case, that only its files have
	up, down   string // the lines that start each direction
	begin, end string // the lines around a statement with semicolons inside
}

// The tools that mark the parts of a file with comments.
var (
	goose = tool{
		name:      "goose",
		signature: "+goose up",
		up:        "-- +goose Up",
		down:      "-- +goose Down",
		begin:     "-- +goose StatementBegin",
		end:       "-- +goose StatementEnd",
	}
	sqlMigrate = tool{
		name:      "sql-migrate",
		signature: "+migrate up",
		up:        "-- +migrate Up",
		down:      "-- +migrate Down",
		begin:     "-- +migrate StatementBegin",
		end:       "-- +migrate StatementEnd",
	}
	dbmate = tool{
		name:      "dbmate",
		signature: "migrate:up",
		up:        "-- migrate:up",
		down:      "-- migrate:down",
	}
	tern = tool{
		name:      "tern",
		signature: "create above / drop below",
		down:      "---- create above / drop below ----",
	}
)

// The tools that only the names of files show.
var (
	golangMigrate = tool{name: "golang-migrate"}
	flyway        = tool{name: "Flyway"}
	atlas         = tool{name: "Atlas"}
)

// detectTool returns the tool that a file is a sign of, or the zero tool.
func detectTool(files *project.Files, path string) tool {
	name := filepath.Base(path)
	switch {
	case name == "tern.conf":
		return tern
	case name == "atlas.sum":
		return atlas
	case strings.HasSuffix(name, ".up.sql"):
		return golangMigrate
	case !isMigration(path):
		return tool{}
	}
	src, _ := files.Read(path) // an unreadable file shows no tool
	src = bytes.ToLower(src)
	for _, t := range []tool{goose, sqlMigrate, dbmate, tern} {
		if bytes.Contains(src, []byte(t.signature)) {
			return t
		}
	}
	if flywayName.MatchString(name) {
		return flyway
	}
	return tool{}
}

// hideMarker returns the comment that hides the rest of a file from sqlc. It is the rollback
// marker of another tool, so t reads on: see [sqlscan.HiddenNote].
func (t tool) hideMarker() string {
	if t == dbmate {
		return sqlMigrate.down + sqlscan.HiddenNote
	}
	return dbmate.down + sqlscan.HiddenNote
}

// join returns statements as the text of a file, with the comments that keep t from splitting one.
func (t tool) join(statements []string) string {
	var blocks []string
	for _, s := range statements {
		if t.begin != "" && strings.Count(s, ";") > 1 {
			s = t.begin + "\n" + s + "\n" + t.end
		}
		blocks = append(blocks, s)
	}
	return strings.Join(blocks, "\n\n") + "\n"
}
