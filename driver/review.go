package driver

import (
	"context"

	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// A reviewedModel makes one call, and has its agent review the reply.
type reviewedModel struct {
	Model
	agent  *Agent
	ref    store.Ref
	snap   snapshot.Snapshot
	review signal.Review // once the call has succeeded
}

func (m *reviewedModel) Stream(ctx context.Context, req snapshot.Request, emit func(snapshot.Delta)) (snapshot.Completion, error) {
	streaming, stop := context.WithCancel(ctx)
	defer stop()
	size := 0
	end, err := m.Model.Stream(streaming, req, func(delta snapshot.Delta) {
		if size += sizeOf(&delta); size > maxReplyBytes {
			stop()
		} else if m.snap = m.snap.Fold(delta); !m.agent.Withhold {
			emit(delta)
		}
	})
	if size > maxReplyBytes {
		return end, errLongReply
	}
	if err != nil {
		return end, err
	}

	if m.review = m.agent.Review(ctx, m.ref, m.snap); !m.agent.Withhold {
		return end, nil
	}
	var blocks []snapshot.Block
	blocks, m.review = fsm.ApplyReview(m.snap.Reply(), m.review)
	for i, block := range blocks {
		emit(snapshot.Delta{Index: i, Block: block})
	}
	return end, nil
}
