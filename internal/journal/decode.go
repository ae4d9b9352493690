package journal

import (
	"context"
	"fmt"

	"github.com/pawl/pawl/internal/codec"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// A Decoder decodes one session's records and bodies, with the blobs that they
// refer to. It is not safe for concurrent use.
type Decoder struct {
	Ref store.Ref

	// Blob returns the value of the record KeyBlob+hash, or nil.
	Blob func(ctx context.Context, hash string) ([]byte, error)

	// checkRules, if set, tells what newer rules have written from damage.
	checkRules func(ctx context.Context) error

	seen map[string]bool // if not nil, gains the hash of each blob

	// Most runs have the config of the run before.
	configHash string
	config     snapshot.Config
}

// Decoder returns a decoder that reads blobs from the journal.
func (j Journal) Decoder() *Decoder {
	return &Decoder{Ref: j.Ref, checkRules: j.checkRules, Blob: func(ctx context.Context, hash string) ([]byte, error) {
		records, err := j.get(ctx, Key(KeyBlob, hash))
		if err != nil {
			return nil, err
		}
		return records[0].Value, nil
	}}
}

// Record decodes a record into v. One that does not exist leaves v as it is.
// A [Head] of newer rules is a [*store.FormatError].
func (d *Decoder) Record(ctx context.Context, r store.Record, v any) error {
	if r.Value == nil {
		return nil
	}
	err := d.decode(ctx, r.Value, v, func() string { return fmt.Sprintf("commit %d, record %s", r.Seq, r.Key) })
	if head, ok := v.(*Head); ok && err == nil {
		return refuseNewer(d.Ref, head.Rules)
	}
	return err
}

// Body decodes a commit's body.
func (d *Decoder) Body(ctx context.Context, c store.Commit) (Body, error) {
	var body Body
	err := d.decode(ctx, c.Body, &body, func() string { return fmt.Sprintf("commit %d", c.Seq) })
	return body, err
}

func (d *Decoder) decode(ctx context.Context, data []byte, v any, place func() string) error {
	var unread error // a store that fails is not a store that is damaged
	err := codec.Decode(data, v, func(hash string, into any) error {
		config, isConfig := into.(*snapshot.Config)
		if isConfig && hash == d.configHash && hash != "" {
			*config = d.config
			return nil
		}
		var blob []byte
		if blob, unread = d.Blob(ctx, hash); unread != nil {
			return unread
		}
		if blob == nil {
			return fmt.Errorf("blob %s is missing", hash)
		}
		if err := codec.Unmarshal(blob, into); err != nil {
			return fmt.Errorf("blob %s: %w", hash, err)
		}
		if isConfig {
			d.configHash, d.config = hash, *config
		}
		if d.seen != nil {
			d.seen[hash] = true
		}
		return nil
	})
	if err == nil || unread != nil {
		return unread
	}
	if d.checkRules != nil {
		if err := d.checkRules(ctx); Newer(err) {
			return err
		}
	}
	return &store.DamageError{Ref: d.Ref, Place: place(), Cause: err.Error()}
}
