package postgres

import (
	"context"
	"strconv"
	"strings"

	"github.com/pawl/pawl/store"
)

// Transactions commit out of the order of their ids, so a position is a whole
// snapshot: the first id that had not ended ($3), and the earlier ones that were
// still running ($4). A journal has changed if one of those wrote it last.
//
// Ids mean nothing to another server, or to one that has been rolled back. So a
// position also has an origin ($2), which changes when the server starts and when
// the tables are made again, and every journal is named if that differs. Rows
// that came from another server may have ids from this one's future.
//
// One transaction may write many journals. LIMIT ALL OFFSET 0 leaves none out, and has
// each running id looked up in the index, whatever the statistics say.
const selectChanged = `WITH now AS (
		SELECT txid_current_snapshot() AS snapshot,
			md5(extract(epoch FROM pg_postmaster_start_time()) || '/' || 'pawl_journals'::regclass::oid) AS origin),
	names AS (
		SELECT name FROM pawl_journals WHERE (SELECT origin <> $2 FROM now) AND namespace = $1 AND seq > 0
		UNION
		SELECT name FROM pawl_journals WHERE namespace = $1 AND changed >= $3 AND changed < (SELECT txid_snapshot_xmax(snapshot) FROM now)
		UNION
		SELECT name FROM unnest($4::bigint[]) AS running,
			LATERAL (SELECT name FROM pawl_journals WHERE namespace = $1 AND changed = running LIMIT ALL OFFSET 0) AS written)
	SELECT concat_ws(',', origin, txid_snapshot_xmax(snapshot), (SELECT string_agg(id::text, ',') FROM txid_snapshot_xip(snapshot) AS id)), name
	FROM now LEFT JOIN names ON true`

// Changed implements [store.Tracker].
func (b *backend) Changed(ctx context.Context, req store.ChangedRequest) (store.Changed, error) {
	origin, ids := parsePosition(req.After)
	return b.Track(ctx, req.Namespace, selectChanged, origin, ids[0], ids[1:])
}

// parsePosition returns no origin for text that is not a position, and always
// at least one id.
func parsePosition(position string) (origin string, ids []int64) {
	origin, rest, _ := strings.Cut(position, ",")
	for text := range strings.SplitSeq(rest, ",") {
		id, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return "", []int64{1}
		}
		ids = append(ids, id)
	}
	return origin, ids
}
