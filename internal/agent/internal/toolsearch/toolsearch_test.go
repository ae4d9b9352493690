package toolsearch

import (
	"strings"
	"testing"

	"github.com/pawl/pawl/snapshot"
)

var tools = []snapshot.Tool{
	{Name: "github_create_issue", Description: "Create an issue in a repository."},
	{Name: "github_create_issue_comment", Description: "Comment on an issue."},
	{Name: "github_list_repositories", Description: "List the repositories of a user."},
	{Name: "getHTTPStatus", Description: "Fetch a page."},
	{Name: "sendEmail", Description: "Send a message to an address."},
	{Name: "refund", Description: "Give a customer their money back."},
	{Name: "tool17", Description: "查询天气"},
}

func TestSearch(t *testing.T) {
	x := New(tools)
	for query, want := range map[string]string{
		"github_create_issue":          "github_create_issue",
		"`SENDEMAIL`, refund":          "sendEmail refund",
		"create issues":                "github_create_issue github_create_issue_comment",
		"commenting on a GitHub issue": "github_create_issue_comment github_create_issue",
		"listRepository":               "github_list_repositories",
		"http statuses":                "getHTTPStatus",
		"send_email":                   "sendEmail",
		"addresses":                    "sendEmail",
		"money":                        "refund",
		"refund by email":              "refund sendEmail",
		"tool_17":                      "tool17",
		"天气":                           "tool17",
		"github":                       "github_create_issue github_list_repositories",
		"nothing like it \xff":         "",
		"":                             "",
	} {
		var names []string
		for _, found := range x.Search(query, 2) {
			names = append(names, found.Name)
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("%q finds %q, want %q", query, got, want)
		}
	}
}

func TestTopics(t *testing.T) {
	if got := strings.Join(Topics(tools, 4), " "); got != "github create issue comment" {
		t.Errorf("the topics are %q", got)
	}
}
