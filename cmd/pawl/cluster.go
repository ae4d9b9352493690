package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"

	"github.com/pawl/pawl/driver/temporal"
	"github.com/pawl/pawl/internal/textfile"
	"github.com/pawl/pawl/store"
)

// clusterFlags say how to reach Temporal, for serve and worker.
type clusterFlags struct {
	address, namespace, apiKeyFile string
	tls                            bool
	ca, cert, key, serverName      string

	given func(flag string) bool
}

func (f *clusterFlags) register(cmd *cobra.Command, usage string) {
	flags := cmd.Flags()
	f.given = flags.Changed
	flags.StringVar(&f.address, "temporal", "", usage)
	flags.StringVar(&f.namespace, "temporal-namespace", "", "the `NAME` of the namespace in Temporal (default: TEMPORAL_NAMESPACE, or \"default\")")
	flags.StringVar(&f.apiKeyFile, "temporal-api-key-file", "", "read Temporal's API key from `FILE` (default: TEMPORAL_API_KEY)")
	flags.BoolVar(&f.tls, "temporal-tls", false, "reach Temporal with TLS; an API key, a certificate or a server name implies it")
	flags.StringVar(&f.ca, "temporal-tls-ca", "", "trust the certificates in this PEM `FILE` in place of the system's")
	flags.StringVar(&f.cert, "temporal-tls-cert", "", "show Temporal the client certificate in this PEM `FILE`")
	flags.StringVar(&f.key, "temporal-tls-key", "", "the PEM `FILE` of that certificate's private key")
	flags.StringVar(&f.serverName, "temporal-tls-server-name", "", "the `NAME` on Temporal's certificate, if that is not its host")
}

// options returns what Temporal's standard variables say, with the flags over them.
func (f *clusterFlags) options() (client.Options, error) {
	var profile envconfig.ClientConfigProfile
	if err := profile.ApplyEnvVars(nil); err != nil {
		return client.Options{}, usagef("%v; check the TEMPORAL_* variables", err)
	}
	profile.Address, profile.Namespace = f.address, cmp.Or(f.namespace, profile.Namespace, client.DefaultNamespace)
	if f.apiKeyFile != "" {
		text, err := textfile.Read(f.apiKeyFile)
		if err != nil {
			return client.Options{}, usagef("cannot read the file of --temporal-api-key-file: %v", withoutPath(err))
		}
		if profile.APIKey = string(text); strings.TrimSpace(profile.APIKey) == "" {
			return client.Options{}, usagef("the file of --temporal-api-key-file is empty")
		}
	}
	profile.APIKey = strings.TrimSpace(profile.APIKey)
	f.overrideTLS(&profile)
	options, err := profile.ToClientOptions(envconfig.ToClientOptionsRequest{})
	if err != nil {
		return options, usagef("%v; check the --temporal-tls flags and the TEMPORAL_TLS variables", err)
	}
	return options, nil
}

func (f *clusterFlags) overrideTLS(profile *envconfig.ClientConfigProfile) {
	if !f.given("temporal-tls") && f.ca+f.cert+f.key+f.serverName == "" {
		return
	}
	tls := cmp.Or(profile.TLS, new(envconfig.ClientConfigTLS))
	profile.TLS = tls
	tls.Disabled, tls.ServerName = f.given("temporal-tls") && !f.tls, cmp.Or(f.serverName, tls.ServerName)
	if f.ca != "" {
		tls.ServerCACertPath, tls.ServerCACertData = f.ca, nil
	}
	if f.cert != "" {
		tls.ClientCertPath, tls.ClientCertData = f.cert, nil
	}
	if f.key != "" {
		tls.ClientKeyPath, tls.ClientKeyData = f.key, nil
	}
}

// withoutPath keeps a secret out of the log if it was given in place of its file.
func withoutPath(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return failed.Err
	}
	return err
}

// dial connects to Temporal, and makes sure that its namespace can be used.
func (f *clusterFlags) dial(ctx context.Context, log *slog.Logger) (client.Client, error) {
	options, err := f.options()
	if err != nil {
		return nil, err
	}
	options.Logger = log
	c, err := client.DialContext(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("cannot reach Temporal at %s: %w; check --temporal, and any TLS settings and API key", f.address, err)
	}
	if _, err = c.WorkflowService().DescribeNamespace(ctx, &workflowservice.DescribeNamespaceRequest{Namespace: options.Namespace}); err != nil {
		c.Close()
		return nil, fmt.Errorf("cannot use Temporal's namespace %q: %w; check --temporal-namespace, and any API key", options.Namespace, err)
	}
	return c, nil
}

// joinCluster connects to Temporal, and returns a function that disconnects.
func (a *app) joinCluster(ctx context.Context, f clusterFlags, backend store.Backend) (*temporal.Cluster, func(), error) {
	if !a.onPostgres() {
		return nil, nil, usagef("--temporal needs a store that all machines share; pass --store postgres://…")
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	c, err := f.dial(ctx, slog.New(slog.NewTextHandler(a.stderr, &slog.HandlerOptions{Level: slog.LevelWarn})))
	if err != nil {
		return nil, nil, err
	}
	cluster, err := temporal.New(ctx, c, backend)
	if err != nil {
		c.Close()
		return nil, nil, err
	}
	return cluster, c.Close, nil
}
