// Package store is the contract between Pawl and a place that keeps sessions.
//
// Most programs only open a back end, from package inmem, jsonl, sqlite or
// postgres, and give it to an agent:
//
//	backend, err := jsonl.Open("sessions")
//	...
//	defer backend.Close()
//	agent := pawl.New(model, pawl.Store(backend))
//
// A session is a journal, whose [Ref] is its namespace and its id. To keep
// journals elsewhere, implement [Backend] and check it with package storetest.
package store
