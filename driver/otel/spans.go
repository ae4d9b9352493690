package otel

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/pawl/pawl/dispatch"
	"github.com/pawl/pawl/driver/internal/served"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// What the conventions have no key for.
const (
	namespaceKey = attribute.Key("pawl.namespace")
	runKey       = attribute.Key("pawl.run.id")
	phaseKey     = attribute.Key("pawl.run.phase")
	reasonKey    = attribute.Key("pawl.run.reason")
	outcomeKey   = attribute.Key("pawl.call.outcome")
	detachedKey  = attribute.Key("pawl.call.detached")
)

// toolKey holds the snapshot.Tool whose call a context belongs to.
type toolKey struct{}

// outsideRun marks the context of a detached call, down to the run of its sub-agent.
type outsideRun struct{}

func (*observer) Detached(ctx context.Context, ref store.Ref, s snapshot.Snapshot, call snapshot.Detached) context.Context {
	return context.WithValue(inTraceOf(ctx, ref, s, call.Origin), outsideRun{}, true)
}

func (o *observer) Run(ctx context.Context, ref store.Ref, s snapshot.Snapshot) (context.Context, func(snapshot.Run)) {
	first, isChild := s.Run(), s.Session().Parent.Session != ""
	name := valid(cmp.Or(first.Agent, o.name))
	asTool, _ := ctx.Value(toolKey{}).(snapshot.Tool)
	if isChild {
		name = asTool.Name
	}
	labels, _ := modelLabels(semconv.GenAIOperationNameInvokeAgent, s.Model())
	if name != "" {
		labels = append(labels, semconv.GenAIAgentName(name))
	}
	attrs := append(settingAttributes(s.Model().Settings, s.Input().Config.Output),
		semconv.GenAIConversationID(ref.Name), namespaceKey.String(valid(ref.Namespace)), runKey.String(first.ID))
	ctx, op := o.begin(inTraceOf(ctx, ref, s, s.Input()), name, labels, trace.WithAttributes(attrs...), linkTo(first.Work.Trace))
	if isChild && op.wantsContent() {
		op.SetAttributes(semconv.GenAIAgentDescription(valid(asTool.Description)))
	}
	// A sub-agent's usage is in its parent's run, unless its call is detached.
	counted := !isChild || ctx.Value(outsideRun{}) != nil
	ctx = o.follow(context.WithValue(ctx, outsideRun{}, nil), name, &first, o.counts && counted)
	return ctx, func(run snapshot.Run) {
		defer op.end(ctx)
		if run.ID != first.ID {
			return // it was stopped before its first commit
		}
		op.SetAttributes(phaseKey.String(string(run.Phase)))
		op.setUsage(run.Usage, first.Usage)
		o.finish(ctx, &run, isChild)
		if run.Phase == snapshot.Settled {
			op.SetAttributes(reasonKey.String(string(run.Reason)))
		}
		if run.Phase == snapshot.Faulted {
			op.fail(string(run.Error.Kind), run.Error.Message)
		}
	}
}

func (o *observer) Model(ctx context.Context, req snapshot.Request) (context.Context, func(snapshot.Reply, snapshot.Completion, error)) {
	labels, model := modelLabels(semconv.GenAIOperationNameChat, req.Model)
	attrs := append(settingAttributes(req.Model.Settings, req.Output), semconv.GenAIConversationID(req.Session), semconv.GenAIRequestStream(true))
	ctx, op := o.begin(ctx, model, labels, trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(attrs...))
	if op.IsRecording() {
		ctx = served.Listen(ctx, op.setServed)
	}
	if op.wantsContent() {
		op.SetAttributes(inputAttributes(&req)...)
	}
	return ctx, func(reply snapshot.Reply, end snapshot.Completion, err error) {
		defer op.end(ctx)
		op.setUsage(end.Usage, snapshot.Usage{})
		op.countTokens(ctx, semconv.GenAITokenTypeInput, end.Usage.Input)
		op.countTokens(ctx, semconv.GenAITokenTypeOutput, end.Usage.Output)
		if err != nil {
			op.fail(failureType(ctx, err), err.Error())
			end.Finish = "error"
		} else {
			op.SetAttributes(semconv.GenAIResponseFinishReasons(string(cmp.Or(end.Finish, snapshot.FinishStop))))
		}
		if op.wantsContent() && reply.Offset() > 0 {
			op.SetAttributes(outputAttribute(reply, end.Finish))
		}
	}
}

func (o *observer) Tool(ctx context.Context, req dispatch.Request) (context.Context, func(dispatch.Response, error)) {
	name := req.Tool.Name
	labels := []attribute.KeyValue{semconv.GenAIOperationNameExecuteTool, semconv.GenAIToolName(name)}
	ctx, op := o.begin(context.WithValue(ctx, toolKey{}, req.Tool), name, labels, linkTo(req.Call.Hold.Trace),
		trace.WithAttributes(semconv.GenAIToolCallID(req.Call.ID), semconv.GenAIToolType("function"), semconv.GenAIConversationID(req.Caller.Session)))
	if req.Call.Detached { // so no run's span is above this one
		op.SetAttributes(detachedKey.Bool(true), runKey.String(req.Call.Run), namespaceKey.String(valid(req.Namespace)))
	}
	if op.wantsContent() {
		op.SetAttributes(semconv.GenAIToolDescription(valid(req.Tool.Description)), semconv.GenAIToolCallArgumentsKey.String(valid(req.Call.Input)))
	}
	return ctx, func(res dispatch.Response, err error) {
		defer op.end(ctx)
		result := res.Result.Cap(maxResultBytes)
		switch {
		case err != nil:
			result.Outcome = snapshot.OutcomeError
			op.fail(cmp.Or(cutShort(ctx), "tool_error"), err.Error())
		case res.Waiting:
			result.Outcome = "waiting"
		case res.Question != "" || res.Child.Held.Len() > 0:
			result.Outcome = "held"
		case result.Outcome == snapshot.OutcomeUnknown:
			op.fail("outcome_unknown", result.Text)
		case result.Outcome != "" && result.Outcome != snapshot.OutcomeSuccess:
			op.fail("tool_error", result.Text)
		case op.wantsContent():
			op.SetAttributes(semconv.GenAIToolCallResultKey.String(valid(result.Text)))
		}
		op.SetAttributes(outcomeKey.String(string(cmp.Or(result.Outcome, snapshot.OutcomeSuccess))))
	}
}

// modelLabels also returns the model's name without its protocol.
func modelLabels(operation attribute.KeyValue, model snapshot.Model) ([]attribute.KeyValue, string) {
	if model.Name == "" { // the run was taken up in the middle of a transfer
		return []attribute.KeyValue{operation}, ""
	}
	protocol, name, ok := strings.Cut(model.Name, ":")
	if !ok {
		name = model.Name
	}
	provider := semconv.GenAIProviderNameKey.String(protocol)
	switch protocol {
	case "openai-chat", "openai-responses":
		provider = semconv.GenAIProviderNameOpenAI
	case "gemini":
		provider = semconv.GenAIProviderNameGCPGemini
	}
	return []attribute.KeyValue{operation, provider, semconv.GenAIRequestModel(name)}, name
}

func settingAttributes(settings snapshot.Settings, output snapshot.Output) (attrs []attribute.KeyValue) {
	if temperature, err := strconv.ParseFloat(settings.Temperature, 64); err == nil {
		attrs = append(attrs, semconv.GenAIRequestTemperature(temperature))
	}
	if settings.MaxOutputTokens > 0 {
		attrs = append(attrs, semconv.GenAIRequestMaxTokensKey.Int64(settings.MaxOutputTokens))
	}
	if settings.Stop.Len() > 0 {
		attrs = append(attrs, semconv.GenAIRequestStopSequences(settings.Stop.Slice()...))
	}
	if output.Schema != "" {
		attrs = append(attrs, semconv.GenAIOutputTypeJSON)
	}
	return attrs
}

func (op *operation) setServed(call served.Call) {
	op.SetAttributes(semconv.ServerAddress(valid(call.Host)), semconv.ServerPort(call.Port))
	if call.FirstChunk > 0 {
		op.SetAttributes(semconv.GenAIResponseTimeToFirstChunk(call.FirstChunk.Seconds()))
	}
	if call.ID != "" {
		op.SetAttributes(semconv.GenAIResponseID(call.ID))
	}
	if call.Model != "" {
		op.SetAttributes(semconv.GenAIResponseModel(call.Model))
	}
}

// setUsage records what was used since before, so that the spans of a run that
// was resumed add up to its total.
func (op *operation) setUsage(now, before snapshot.Usage) {
	set := func(key attribute.Key, now, before snapshot.Figure) {
		if now.Known() {
			op.SetAttributes(key.Int64(now.Value - before.Value))
		}
	}
	set(semconv.GenAIUsageInputTokensKey, now.Input, before.Input)
	set(semconv.GenAIUsageOutputTokensKey, now.Output, before.Output)
	set(semconv.GenAIUsageReasoningOutputTokensKey, now.Reasoning, before.Reasoning)
	set(semconv.GenAIUsageCacheReadInputTokensKey, now.CacheRead, before.CacheRead)
	set(semconv.GenAIUsageCacheCreationInputTokensKey, now.CacheWrite, before.CacheWrite)
}

func (op *operation) countTokens(ctx context.Context, kind attribute.KeyValue, n snapshot.Figure) {
	if n.Known() {
		op.observer.tokens.RecordSet(ctx, n.Value, attribute.NewSet(append(slices.Clip(op.labels), kind)...))
	}
}

func failureType(ctx context.Context, err error) string {
	failure, _ := errors.AsType[snapshot.Failure](err)
	if failure.Status != 0 {
		return strconv.Itoa(failure.Status)
	}
	return cmp.Or(cutShort(ctx), string(failure.Kind), string(snapshot.FailurePermanent))
}

func cutShort(ctx context.Context) string {
	switch err := ctx.Err(); {
	case err == nil:
		return ""
	case errors.Is(err, context.DeadlineExceeded):
		return "timeout"
	default:
		return "cancelled"
	}
}
