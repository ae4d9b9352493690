package main

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"log/slog"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

// A gatedTemporal has the one namespace "prod", for callers with its API key.
type gatedTemporal struct {
	workflowservice.UnimplementedWorkflowServiceServer
}

func (gatedTemporal) DescribeNamespace(ctx context.Context, req *workflowservice.DescribeNamespaceRequest) (*workflowservice.DescribeNamespaceResponse, error) {
	if !slices.Contains(metadata.ValueFromIncomingContext(ctx, "authorization"), "Bearer sesame") || req.GetNamespace() != "prod" {
		return nil, status.Error(codes.PermissionDenied, "refused")
	}
	return &workflowservice.DescribeNamespaceResponse{}, nil
}

// startGatedTemporal returns the address of one that needs TLS and a client's
// certificate. It writes the certificate of both sides as cert.pem and key.pem.
func startGatedTemporal(u *user) string {
	check := func(err error) {
		if err != nil {
			u.t.Fatal(err)
		}
	}
	public, private, err := ed25519.GenerateKey(nil)
	check(err)
	template := &x509.Certificate{DNSNames: []string{"temporal.test"}, NotAfter: time.Now().Add(time.Hour)}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	check(err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	check(err)
	u.write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})))
	u.write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	clients := x509.NewCertPool()
	clients.AppendCertsFromPEM([]byte(u.read("cert.pem")))

	server := grpc.NewServer(grpc.Creds(credentials.NewTLS(&tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{cert}, PrivateKey: private}},
		ClientAuth:   tls.RequireAndVerifyClientCert, ClientCAs: clients,
	})))
	workflowservice.RegisterWorkflowServiceServer(server, gatedTemporal{})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	go server.Serve(listener) //nolint:errcheck // it ends with the test
	u.t.Cleanup(server.Stop)
	return listener.Addr().String()
}

func TestTemporalWithTLSAndAnAPIKey(t *testing.T) {
	u := &user{t: t, dir: t.TempDir()}
	address := startGatedTemporal(u)
	u.write("api-key", "\uFEFFsesame\r\n")
	u.write("blank", "\n")
	const (
		trust     = "--temporal-tls-ca=@cert.pem --temporal-tls-server-name=temporal.test "
		flags     = trust + "--temporal-tls-cert=@cert.pem --temporal-tls-key=@key.pem --temporal-namespace=prod --temporal-api-key-file=@api-key "
		variables = "TEMPORAL_TLS_SERVER_CA_CERT_PATH=@cert.pem TEMPORAL_TLS_SERVER_NAME=temporal.test TEMPORAL_TLS_CLIENT_CERT_PATH=@cert.pem " +
			"TEMPORAL_TLS_CLIENT_KEY_PATH=@key.pem TEMPORAL_NAMESPACE=prod TEMPORAL_API_KEY=sesame "
	)
	for name, c := range map[string]struct{ settings, failure string }{
		"flags":                {flags, ""},
		"variables":            {variables, ""},
		"flags over variables": {flags + "TEMPORAL_TLS=false TEMPORAL_API_KEY=old TEMPORAL_NAMESPACE=old TEMPORAL_TLS_SERVER_CA_CERT_DATA=old", ""},
		"wrong key":            {variables + "TEMPORAL_API_KEY=sesame2", "any API key"},
		"wrong name":           {variables + "--temporal-tls-server-name=other.test", "not other.test"},
		"untrusted":            {"--temporal-tls --temporal-tls-server-name=temporal.test", "unknown authority"},
		"no client's":          {trust, "cannot reach Temporal"},
		"TLS turned off":       {variables + "--temporal-tls=false", "cannot reach Temporal"},
		"half a pair":          {trust + "--temporal-tls-cert=@cert.pem", "check the --temporal-tls flags"},
		"no certificate":       {flags + "--temporal-tls-ca=@blank", "check the --temporal-tls flags"},
		"empty key":            {flags + "--temporal-api-key-file=@blank", "is empty"},
		"key for its file":     {flags + "--temporal-api-key-file=@sesame", "cannot read the file"},
	} {
		t.Run(name, func(t *testing.T) {
			var f clusterFlags
			cmd, args := new(cobra.Command), []string{"--temporal=" + address}
			f.register(cmd, "")
			for setting := range strings.FieldsSeq(c.settings) {
				setting = strings.Replace(setting, "@", u.dir+string(filepath.Separator), 1)
				if variable, value, _ := strings.Cut(setting, "="); variable[0] != '-' {
					t.Setenv(variable, value)
				} else {
					args = append(args, setting)
				}
			}
			equal(t, "the flags' error", cmd.ParseFlags(args), nil)
			client, err := f.dial(t.Context(), slog.New(slog.DiscardHandler))
			if err == nil {
				client.Close()
			}
			if (err == nil) != (c.failure == "") || err != nil && (!strings.Contains(err.Error(), c.failure) || strings.Contains(err.Error(), "sesame")) {
				t.Errorf("the error is %v; want %q, and never the key", err, c.failure)
			}
		})
	}
}
