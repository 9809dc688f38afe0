// Package unregistered keeps ncruces's driver from registering as "sqlite3", the name
// that mattn's takes too. The driver offers -ldflags for that, which go test would
// need on every run. Having no imports, this package is initialized before it.
package unregistered

import _ "unsafe" // for go:linkname

//go:linkname driverName github.com/ncruces/go-sqlite3/driver.driverName
var driverName string

func init() { driverName = "" }
