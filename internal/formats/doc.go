// Package formats has only tests. They open, replay and resume the stores and
// journals in testdata, which releases wrote and which never change.
//
// When store.Format or fsm.Rules rises, add the stores or journals of the new number with
//
//	PAWL_SERVICES=postgres scripts/with-services go test ./internal/formats -run Write -write
//
// That leaves alone those that exist.
package formats
