package console_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/console"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/server"
)

func ExampleHandler() {
	agent := pawl.New(script.New(script.Say("Hello.")))
	options := server.Options{} // with your Identify and Allow

	mux := http.NewServeMux()
	mux.Handle("/agent/", http.StripPrefix("/agent", server.New(agent, options)))
	mux.Handle("/agent/console/", http.StripPrefix("/agent/console", console.Handler()))

	page := httptest.NewRecorder()
	mux.ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/agent/console/", nil))
	fmt.Println(page.Code, page.Header().Get("Content-Type"))
	// Output: 200 text/html; charset=utf-8
}
