package apijson

import (
	"bytes"
	"encoding/json"
)

// replaceScalars returns JSON in which each number and each string has been through replace. That
// gets the literal, with any quotes, and what its place holds. All else keeps its spelling, and text
// that is not JSON is returned as it is.
func replaceScalars(data json.RawMessage, at Place, replace func(literal string, holds content) (string, error)) (json.RawMessage, error) {
	if at.holds == holdsNoExactNumber || !json.Valid(data) { // which also bounds the depth
		return data, nil
	}
	r := &replacer{data: data, decoder: json.NewDecoder(bytes.NewReader(data)), replace: replace}
	r.decoder.UseNumber()
	if err := r.value(at); err != nil {
		return nil, err
	}
	return append(r.out, data[r.copied:]...), nil
}

type replacer struct {
	data    []byte
	decoder *json.Decoder
	replace func(literal string, holds content) (string, error)

	out    []byte // stands for data[:copied]
	copied int64
}

func (r *replacer) value(at Place) error {
	previousEnd := r.decoder.InputOffset()
	token, err := r.decoder.Token()
	if err != nil {
		return err
	}
	switch token.(type) {
	case json.Delim:
		if token == json.Delim('{') {
			return r.object(at)
		}
		return r.array(at)
	case json.Number, string:
		return r.scalar(previousEnd, at)
	}
	return nil
}

// scalar replaces the token that has just been read.
func (r *replacer) scalar(previousEnd int64, at Place) error {
	end := r.decoder.InputOffset()
	literal := bytes.TrimLeft(r.data[previousEnd:end], " \t\r\n,:")
	replacement, err := r.replace(string(literal), at.holds)
	if err != nil || replacement == string(literal) {
		return err
	}
	start := end - int64(len(literal))
	r.out = append(r.out, r.data[r.copied:start]...)
	r.out = append(r.out, replacement...)
	r.copied = end
	return nil
}

func (r *replacer) object(at Place) error {
	for r.decoder.More() {
		name, err := r.decoder.Token()
		if err != nil {
			return err
		}
		if err := r.value(at.member(name.(string))); err != nil {
			return err
		}
	}
	_, err := r.decoder.Token() // the closing brace
	return err
}

func (r *replacer) array(at Place) error {
	element := at.element()
	for r.decoder.More() {
		if err := r.value(element); err != nil {
			return err
		}
	}
	_, err := r.decoder.Token() // the closing bracket
	return err
}
