package occhttp

import (
	"bufio"
	"maps"
	"net"
	"net/http"
	"slices"
)

// A recorder keeps a handler's response. It holds it back from the client too,
// until the handler flushes or the body outgrows the limit.
type recorder struct {
	client http.ResponseWriter
	limit  int64

	outer  http.Header // as outer middleware had set it
	header http.Header // the handler's to change
	final  http.Header // as it was when the status was written

	status   int
	body     []byte
	tooLarge bool
	released bool
}

func newRecorder(w http.ResponseWriter, limit int64) *recorder {
	return &recorder{client: w, limit: limit, outer: w.Header().Clone(), header: w.Header().Clone()}
}

func (rec *recorder) Header() http.Header { return rec.header }

func (rec *recorder) WriteHeader(status int) {
	if rec.status == 0 && status >= http.StatusOK { // a 1xx is not the answer
		rec.status, rec.final = status, rec.header.Clone()
	}
}

func (rec *recorder) Write(p []byte) (int, error) {
	rec.WriteHeader(http.StatusOK)
	if rec.tooLarge || int64(len(rec.body)+len(p)) > rec.limit {
		rec.release()
		rec.tooLarge, rec.body = true, nil
		return rec.client.Write(p)
	}
	rec.body = append(rec.body, p...)
	if rec.released {
		// The handler must write on if the client has left: its retry wants the whole body.
		_, _ = rec.client.Write(p)
	}
	return len(p), nil
}

func (rec *recorder) Flush() {
	rec.WriteHeader(http.StatusOK)
	rec.release()
	_ = http.NewResponseController(rec.client).Flush()
}

// Hijack refuses, since what went over a raw connection could not be replayed.
func (rec *recorder) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return nil, nil, http.ErrNotSupported
}

// Unwrap lets an [http.ResponseController] set deadlines.
func (rec *recorder) Unwrap() http.ResponseWriter { return rec.client }

// release sends the client what has been held back.
func (rec *recorder) release() {
	if rec.released {
		return
	}
	rec.released = true
	clear(rec.client.Header())
	maps.Copy(rec.client.Header(), rec.final)
	rec.client.WriteHeader(rec.status)
	if len(rec.body) > 0 {
		_, _ = rec.client.Write(rec.body) //nolint:gosec // the handler's own bytes, under its own Content-Type
	}
}

func (rec *recorder) finish() {
	rec.release()
	maps.Copy(rec.client.Header(), rec.header) // for trailers
}

// response returns what to store. It leaves out the headers of outer middleware,
// such as a compressor's, which will set them afresh for a replay.
func (rec *recorder) response(replayed []string) response {
	res := response{Status: rec.status, Header: http.Header{}, TooLarge: rec.tooLarge, body: rec.body}
	for name, values := range rec.final {
		if slices.Contains(replayed, http.CanonicalHeaderKey(name)) && !slices.Equal(values, rec.outer[name]) {
			res.Header[name] = values
		}
	}
	return res
}
