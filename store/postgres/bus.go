package postgres

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/internal/contract"
)

// The notices of one statement are sent as base64 of the namespace, name and
// payload of each, all after two bytes of length. PostgreSQL takes fewer than
// 8,000 bytes at a time, so the text goes in parts, which their transaction keeps
// together. Each part starts with the number of parts that follow it, which also
// keeps the server from dropping one that equals another.
const (
	partSize = 7900
	partMark = ":"
	lastPart = "0"
)

func encodeNotices(notices []store.Notice) (parts []string) {
	var raw []byte
	for _, n := range notices {
		for _, field := range [...]string{n.Ref.Namespace, n.Ref.Name, string(n.Payload)} {
			raw = append(binary.BigEndian.AppendUint16(raw, uint16(len(field))), field...)
		}
	}
	for text := base64.RawStdEncoding.EncodeToString(raw); text != ""; {
		size := min(len(text), partSize)
		parts = append(parts, strconv.Itoa((len(text)-1)/partSize)+partMark+text[:size])
		text = text[size:]
	}
	return parts
}

// decodeNotices takes what it cannot read for notices that were missed.
func decodeNotices(text []byte) (notices []store.Notice) {
	raw, err := base64.RawStdEncoding.AppendDecode(nil, text)
	for err == nil && len(raw) > 0 {
		var fields [3][]byte
		for i := range fields {
			if len(raw) < 2 || len(raw) < 2+int(binary.BigEndian.Uint16(raw)) {
				return []store.Notice{{Missed: true}}
			}
			end := 2 + int(binary.BigEndian.Uint16(raw))
			fields[i], raw = raw[2:end:end], raw[end:]
		}
		notices = append(notices, store.Notice{Ref: store.Ref{Namespace: string(fields[0]), Name: string(fields[1])}, Payload: fields[2]})
	}
	if err != nil {
		return []store.Notice{{Missed: true}}
	}
	return notices
}

func (b *backend) Notify(ctx context.Context, ref store.Ref, payload []byte) error {
	return b.NotifyAll(ctx, []store.Notice{{Ref: ref, Payload: payload}})
}

// NotifyAll lets a driver send a round of notices with one statement.
//
// Any role may listen and send on any channel whose name it knows. So the name is
// random, is kept in pawl_store, and appears in the text of no statement.
func (b *backend) NotifyAll(ctx context.Context, notices []store.Notice) error {
	for _, n := range notices {
		if err := contract.CheckRef(n.Ref); err != nil {
			return err
		}
		if len(n.Payload) >= store.MaxPayload {
			return fmt.Errorf("postgres: a payload of %d bytes is too long; send fewer than %d", len(n.Payload), store.MaxPayload)
		}
	}
	if err := b.create(ctx); err != nil {
		return err
	}
	const query = `SELECT count(pg_notify((SELECT channel FROM pawl_store), part)), set_config('synchronous_commit', 'off', true)
		FROM unnest($1::text[]) AS part`
	parts := encodeNotices(notices)
	return b.db.allowing(timeToSend(len(parts)*partSize)).run(ctx, "notify through", func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, query, parts)
		return err
	})
}
