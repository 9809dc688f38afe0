// Package page tests the review page: by its handler on every engine, and in Chromium.
package page
