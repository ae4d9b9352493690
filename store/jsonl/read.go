package jsonl

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math"

	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/internal/contract"
	"github.com/pawl/pawl/store/internal/line"
)

func (b *backend) Commits(_ context.Context, req store.CommitsRequest) (page []store.Commit, err error) {
	if err := contract.CheckLimit(req.Limit); err != nil {
		return nil, err
	}
	err = b.read(req.Ref, func(r *reader) (err error) {
		page, err = r.commits(min(max(req.After, 0), math.MaxInt64-1), req.Limit)
		return err
	})
	return page, err
}

func (r *reader) commits(after int64, limit int) (page []store.Commit, err error) {
	first, err := r.ascend(commitKeys, commitKey(after+1), 1)
	if err != nil || len(first) == 0 {
		return nil, err
	}
	start := first[0].at
	for l, err := range r.lines(start.position) {
		if err != nil {
			return nil, err
		}
		if l.Seq != start.seq+int64(len(page)) {
			return nil, r.damage(l.at.Newlines, "the commit is out of sequence")
		}
		for i := range l.Records {
			l.Records[i].Value = bytes.Clone(l.Records[i].Value)
		}
		page = append(page, store.Commit{Seq: l.Seq, ID: l.ID, Body: bytes.Clone(l.Body), Records: l.Records})
		if len(page) == limit || l.at.Offset+int64(len(l.text))-start.Offset > contract.PageBytes {
			break
		}
	}
	return page, nil
}

func (b *backend) Get(_ context.Context, req store.GetRequest) ([]store.Record, error) {
	records := make([]store.Record, len(req.Keys))
	err := b.read(req.Ref, func(r *reader) error {
		for i, key := range req.Keys {
			at, ok, err := r.locate(recordKeys + key)
			if records[i] = (store.Record{}); ok {
				records[i], err = r.record(key, at)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for i, key := range req.Keys {
		records[i].Key = key
	}
	return records, nil
}

func (r *reader) record(key string, at location) (store.Record, error) {
	value := make([]byte, at.size)
	if _, err := r.file.ReadAt(value, at.Offset); err != nil && !errors.Is(err, io.EOF) {
		return store.Record{}, err
	}
	if int64(line.Checksum(value)) != at.sum {
		return store.Record{}, r.damage(at.Newlines, "the checksum does not match")
	}
	return store.Record{Key: key, Value: value, Listed: at.listed != 0, Seq: at.seq}, nil
}

func (b *backend) Scan(_ context.Context, req store.ScanRequest) ([]store.Record, error) {
	if err := contract.CheckLimit(req.Limit); err != nil {
		return nil, err
	}
	return b.scan(req.Ref, recordKeys, req.Prefix, contract.ScanStart(req), req.Limit)
}

// scan returns the records under one kind of index key, from start on.
func (b *backend) scan(ref store.Ref, kind, prefix, start string, limit int) (page []store.Record, err error) {
	err = b.read(ref, func(r *reader) error {
		hits, err := r.ascend(kind+prefix, kind+start, limit)
		if err != nil {
			return err
		}
		records := make([]store.Record, len(hits))
		for i, h := range hits {
			if records[i], err = r.record(h.key[len(kind):], h.at); err != nil {
				return err
			}
		}
		page = records
		return nil
	})
	return page, err
}
