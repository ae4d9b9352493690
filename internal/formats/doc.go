// Package formats has only tests. They open, replay and resume the stores in
// testdata, which earlier releases wrote and which never change.
//
// When store.Format rises, add the stores of the new format with
//
//	scripts/with-services go test ./internal/formats -run Write -write
package formats
