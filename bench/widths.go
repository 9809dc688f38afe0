package main

import (
	"context"
	"database/sql"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	pgstore "github.com/occkit/occkit/bench/store/postgres"
	"github.com/occkit/occkit/occ"
)

// This file has the table of accounts in two widths. It does by reflection what sqlc and
// `occ generate` would write out for each width and engine, and sends the same statements.

// A wideAccount has 200 columns and a version, where an account has 5.
type wideAccount struct {
	ID                  int64
	Owner, Status, Note string
	Balance, Version    int64

	Text1, Text2, Text3, Text4, Text5, Text6, Text7, Text8, Text9, Text10, Text11, Text12, Text13, Text14, Text15, Text16, Text17, Text18, Text19, Text20, Text21, Text22          string
	Text23, Text24, Text25, Text26, Text27, Text28, Text29, Text30, Text31, Text32, Text33, Text34, Text35, Text36, Text37, Text38, Text39, Text40, Text41, Text42, Text43, Text44 string
	Text45, Text46, Text47, Text48, Text49, Text50, Text51, Text52, Text53, Text54, Text55, Text56, Text57, Text58, Text59, Text60, Text61, Text62, Text63, Text64, Text65         string

	Count1, Count2, Count3, Count4, Count5, Count6, Count7, Count8, Count9, Count10, Count11, Count12, Count13, Count14, Count15, Count16, Count17, Count18, Count19, Count20, Count21, Count22          int64
	Count23, Count24, Count25, Count26, Count27, Count28, Count29, Count30, Count31, Count32, Count33, Count34, Count35, Count36, Count37, Count38, Count39, Count40, Count41, Count42, Count43, Count44 int64
	Count45, Count46, Count47, Count48, Count49, Count50, Count51, Count52, Count53, Count54, Count55, Count56, Count57, Count58, Count59, Count60, Count61, Count62, Count63, Count64, Count65          int64

	Tag1, Tag2, Tag3, Tag4, Tag5, Tag6, Tag7, Tag8, Tag9, Tag10, Tag11, Tag12, Tag13, Tag14, Tag15, Tag16, Tag17, Tag18, Tag19, Tag20, Tag21, Tag22          sql.NullString
	Tag23, Tag24, Tag25, Tag26, Tag27, Tag28, Tag29, Tag30, Tag31, Tag32, Tag33, Tag34, Tag35, Tag36, Tag37, Tag38, Tag39, Tag40, Tag41, Tag42, Tag43, Tag44 sql.NullString
	Tag45, Tag46, Tag47, Tag48, Tag49, Tag50, Tag51, Tag52, Tag53, Tag54, Tag55, Tag56, Tag57, Tag58, Tag59, Tag60, Tag61, Tag62, Tag63, Tag64, Tag65        sql.NullString
}

// anyAccount is a row of either width.
type anyAccount interface{ account | wideAccount }

// field returns one of the fields that both widths have.
func field[T any, Row anyAccount](row *Row, name string) *T {
	return reflect.ValueOf(row).Elem().FieldByName(name).Addr().Interface().(*T)
}

// widen adds the columns that a Row has beyond those of an account.
func widen[Row anyAccount](ctx context.Context, db *database) error {
	definitions := map[reflect.Type]string{
		reflect.TypeFor[string]():         "VARCHAR(12) NOT NULL DEFAULT 'some text'",
		reflect.TypeFor[int64]():          "BIGINT NOT NULL DEFAULT 1000",
		reflect.TypeFor[sql.NullString](): "VARCHAR(12)",
	}
	var additions []string
	for _, f := range reflect.VisibleFields(reflect.TypeFor[Row]())[reflect.TypeFor[account]().NumField():] {
		additions = append(additions, "ADD COLUMN "+strings.ToLower(f.Name)+" "+definitions[f.Type])
	}
	if len(additions) == 0 {
		return nil
	}
	separator := ", "
	if db.name == sqlite.name { // which adds one column at a time
		separator = "; ALTER TABLE accounts "
	}
	return execute(ctx, db.admin, "ALTER TABLE accounts "+strings.Join(additions, separator))
}

// accountSQL holds the queries on accounts of one width. Each runs on pgx's DBTX or on database/sql's.
type accountSQL[Row anyAccount] struct {
	columns, writes []string
	// returns says that the update has RETURNING.
	returns bool

	getSQL, updateSQL, deleteSQL, insertSQL, listSQL, keysSQL string
}

func newAccountSQL[Row anyAccount](e engine) *accountSQL[Row] {
	q := &accountSQL[Row]{returns: e.name != mysql.name}
	for f := range reflect.TypeFor[Row]().Fields() {
		name := strings.ToLower(f.Name)
		q.columns = append(q.columns, name)
		if isWritten(f.Name) {
			q.writes = append(q.writes, name)
		}
	}
	all := strings.Join(q.columns, ", ")
	update := "UPDATE accounts SET " + strings.Join(q.writes, " = ?, ") + " = ?, version = version + 1 WHERE id = ? AND version = ?"
	if q.returns {
		update += " RETURNING " + all
	}
	q.getSQL = e.spell("SELECT " + all + " FROM accounts WHERE id = ?")
	q.updateSQL = e.spell(update)
	q.deleteSQL = e.spell("DELETE FROM accounts WHERE id = ? AND version = ?")
	q.insertSQL = e.spell("INSERT INTO accounts (id, owner, status, note, balance) VALUES (?, 'customer', 'new', '', 0)")
	q.listSQL = e.spell("SELECT " + all + " FROM accounts WHERE id > ? ORDER BY id LIMIT ?")
	q.keysSQL = e.spell("SELECT id FROM accounts ORDER BY id LIMIT ?")
	return q
}

func isWritten(field string) bool { return field != "ID" && field != "Version" }

// spell numbers a query's parameters, if the engine needs that.
func (e engine) spell(query string) string {
	if e.name != postgres.name {
		return query
	}
	var numbered strings.Builder
	for n, text := range strings.Split(query, "?") {
		if n > 0 {
			numbered.WriteString("$" + strconv.Itoa(n))
		}
		numbered.WriteString(text)
	}
	return numbered.String()
}

func (q *accountSQL[Row]) spec() occ.Spec[Row, int64, any] {
	return occ.Spec[Row, int64, any]{
		Name:     "accounts",
		Columns:  q.columns,
		Key:      []string{"id"},
		Version:  "version",
		Writes:   q.writes,
		Layout:   1,
		Triggers: true,
		Get:      q.get,
		Update:   q.update,
		Delete: func(ctx context.Context, tx any, row Row) error {
			return execOn(ctx, tx, q.deleteSQL, *field[int64](&row, "ID"), *field[int64](&row, "Version"))
		},
	}
}

func (q *accountSQL[Row]) get(ctx context.Context, tx any, id int64) (Row, error) {
	return scanAccount[Row](queryRowOn(ctx, tx, q.getSQL, id))
}

func (q *accountSQL[Row]) update(ctx context.Context, tx any, row Row) (Row, error) {
	const id, version = 0, 5 // the places of those fields
	fields := reflect.ValueOf(row)
	args := make([]any, 0, fields.NumField())
	for i := range fields.NumField() {
		if i != id && i != version {
			args = append(args, fields.Field(i).Interface())
		}
	}
	args = append(args, fields.Field(id).Interface(), fields.Field(version).Interface())
	if !q.returns {
		return row, execOn(ctx, tx, q.updateSQL, args...)
	}
	return scanAccount[Row](queryRowOn(ctx, tx, q.updateSQL, args...))
}

type newAccount struct{ ID int64 }

func (q *accountSQL[Row]) insert(ctx context.Context, tx any, p newAccount) (int64, error) {
	return p.ID, execOn(ctx, tx, q.insertSQL, p.ID)
}

type listParams struct{ After, Limit int64 }

func (q *accountSQL[Row]) list(ctx context.Context, tx any, p listParams) (accounts []Row, _ error) {
	err := queryOn(ctx, tx, q.listSQL, []any{p.After, p.Limit}, func(s scanner) error {
		row, err := scanAccount[Row](s)
		accounts = append(accounts, row)
		return err
	})
	return accounts, err
}

func (q *accountSQL[Row]) keys(ctx context.Context, tx any, limit int) (ids []int64, _ error) {
	err := queryOn(ctx, tx, q.keysSQL, []any{limit}, func(s scanner) error {
		ids = append(ids, 0)
		return s.Scan(&ids[len(ids)-1])
	})
	return ids, err
}

type scanner interface{ Scan(dest ...any) error }

func scanAccount[Row anyAccount](s scanner) (row Row, _ error) {
	fields := reflect.ValueOf(&row).Elem()
	dest := make([]any, fields.NumField())
	for i := range dest {
		dest[i] = fields.Field(i).Addr().Interface()
	}
	err := s.Scan(dest...)
	return row, err
}

func execOn(ctx context.Context, tx any, query string, args ...any) (err error) {
	if db, isPgx := tx.(pgstore.DBTX); isPgx {
		_, err = db.Exec(ctx, query, args...)
		return err
	}
	_, err = tx.(sqlDBTX).ExecContext(ctx, query, args...)
	return err
}

func queryRowOn(ctx context.Context, tx any, query string, args ...any) scanner {
	if db, isPgx := tx.(pgstore.DBTX); isPgx {
		return db.QueryRow(ctx, query, args...)
	}
	return tx.(sqlDBTX).QueryRowContext(ctx, query, args...)
}

// queryOn calls each for every row of a query.
func queryOn(ctx context.Context, tx any, query string, args []any, each func(scanner) error) error {
	if db, isPgx := tx.(pgstore.DBTX); isPgx {
		rows, err := db.Query(ctx, query, args...)
		if err != nil {
			return err
		}
		defer rows.Close()
		return scanEach(rows, each)
	}
	rows, err := tx.(sqlDBTX).QueryContext(ctx, query, args...) //nolint:rowserrcheck // scanEach does
	if err != nil {
		return err
	}
	defer rows.Close()
	return scanEach(rows, each)
}

type rowReader interface {
	scanner
	Next() bool
	Err() error
}

func scanEach(rows rowReader, each func(scanner) error) error {
	for rows.Next() {
		if err := each(rows); err != nil {
			return fmt.Errorf("scan: %w", err)
		}
	}
	return rows.Err()
}
