// Package dburl opens the database that a URL names, for the command line, the examples and the tests.
//
// Each driver has its own syntax for an address. This package takes one form for all engines,
// and turns it into the driver's. For example, mysql://app@db/shop becomes
//
//	app@tcp(db:3306)/shop?parseTime=true
//
// A URL may hold a password, so no error from this package quotes any part of one.
package dburl

import (
	"cmp"
	"database/sql"
	"errors"
	"net"
	"net/url"
	"regexp"
	"strings"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
	_ "github.com/jackc/pgx/v5/stdlib" // the "pgx" driver
	_ "modernc.org/sqlite"             // the "sqlite" driver

	"github.com/occkit/occkit/internal/sqlscan"
)

// An Engine is a kind of database.
type Engine = sqlscan.Engine

// The engines. MariaDB is MySQL.
const (
	Postgres = sqlscan.Postgres
	MySQL    = sqlscan.MySQL
	SQLite   = sqlscan.SQLite
)

// A Source is a parsed URL. Its DSN may hold a password.
type Source struct {
	Engine Engine
	Driver string // the name for sql.Open
	DSN    string
}

// errURL takes the place of the parsers' own errors, which quote the URL and so its password.
var errURL = errors.New("the database URL is not valid: write postgres://user:password@host:port/name, " +
	"mysql://user:password@host:port/name or sqlite:FILE, and percent-encode special characters in the password")

// strayAt matches a URL with an @ after its host, as when a password has a slash in it. A parser
// would take the parts of that password for a host and a path, which later errors quote.
var strayAt = regexp.MustCompile(`(?i)^(postgres|mysql|maria)\w*://[^/?#]*[/?#].*@`)

// Parse reads postgres://…, mysql://user:password@host:port/name or sqlite:FILE.
func Parse(raw string) (Source, error) {
	if strayAt.MatchString(raw) {
		return Source{}, errors.New("the database URL has an @ after its host: percent-encode special characters in the password")
	}
	scheme, rest, _ := strings.Cut(raw, ":")
	switch strings.ToLower(scheme) {
	case "postgres", "postgresql":
		dsn := "postgres:" + rest
		if _, err := pgx.ParseConfig(dsn); err != nil || !strings.HasPrefix(rest, "//") {
			return Source{}, errURL
		}
		return Source{Engine: Postgres, Driver: "pgx", DSN: dsn}, nil
	case "mysql", "mariadb":
		return parseMySQL(raw)
	case "sqlite":
		if file := strings.TrimPrefix(rest, "//"); file != "" {
			return Source{Engine: SQLite, Driver: "sqlite", DSN: file}, nil
		}
	}
	return Source{}, errURL
}

func parseMySQL(raw string) (Source, error) {
	u, err := url.Parse(raw)
	if err != nil || u.Host == "" {
		return Source{}, errURL
	}
	cfg, err := mysql.ParseDSN("/?parseTime=true&" + u.Query().Encode())
	if err != nil {
		return Source{}, errURL
	}
	cfg.User = u.User.Username()
	cfg.Passwd, _ = u.User.Password()
	cfg.Addr = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "3306"))
	cfg.DBName = strings.TrimPrefix(u.Path, "/")
	return Source{Engine: MySQL, Driver: "mysql", DSN: cfg.FormatDSN()}, nil
}

// Open returns a pool for the source. It does not connect yet.
func (s Source) Open() (*sql.DB, error) {
	return sql.Open(s.Driver, s.DSN)
}
