package occhttp

import (
	"errors"
	"net/http"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/offer"
)

const (
	reviewWildcard = "occ_review"
	// reviewPath follows the path of a row or of an action, and names one of the caller's reviews.
	reviewPath = "/reviews/{" + reviewWildcard + "}"
)

func reviewRoute(reviews offer.Reviews) route {
	return route{http.MethodGet: {reviewEndpoint(reviews), describeReview(reviews)}}
}

// reviewEndpoint waits for a review to close. It does not read the row in the path, since an
// approval may have deleted that.
func reviewEndpoint(reviews offer.Reviews) endpoint {
	return func(w http.ResponseWriter, r *http.Request) error {
		q := parseQuery(r)
		timeout := q.takeTimeout(reviews.Waits, reviews.Waits.MaxWait)
		if err := q.finish(); err != nil {
			return err
		}
		review, err := reviews.Wait(r.Context(), r.PathValue(reviewWildcard), timeout)
		if err != nil {
			return err
		}
		return writeJSON(w, review)
	}
}

// withReviewURL makes an endpoint answer a held write with the URL of its review. That is under the
// request's own path, less its last trim segments.
func withReviewURL(trim int, serve endpoint) endpoint {
	return func(w http.ResponseWriter, r *http.Request) error {
		err := serve(w, r)
		if !errors.Is(err, occ.ErrNeedsReview) {
			return err
		}
		writeError(w, r, err, requestPath(r, trim)+"/reviews/")
		return nil
	}
}
