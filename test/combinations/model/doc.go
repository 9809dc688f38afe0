// Package model is the half of the test of combinations that needs no database. It draws
// scripts, and says what their steps may come to if calls run one at a time.
//
// It imports only the standard library, and follows the manual rather than the code.
package model
