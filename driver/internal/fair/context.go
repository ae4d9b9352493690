package fair

import "context"

type namespaceKey struct{}

// WithNamespace marks a context as that of a namespace's work, so that whatever else
// the work waits for can have namespaces take turns too.
func WithNamespace(ctx context.Context, namespace string) context.Context {
	if NamespaceOf(ctx) == namespace {
		return ctx
	}
	return context.WithValue(ctx, namespaceKey{}, namespace)
}

// NamespaceOf returns the namespace that a context is marked with, or "".
func NamespaceOf(ctx context.Context) string {
	namespace, _ := ctx.Value(namespaceKey{}).(string)
	return namespace
}
