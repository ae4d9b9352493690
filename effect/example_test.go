package effect_test

import (
	"errors"
	"fmt"

	"github.com/pawl/pawl/effect"
)

func ExampleReject() {
	var err error = effect.Reject{Code: effect.Unconfirmed, Message: "tools were called", Digest: "83dc02408e8af2fd"}

	fmt.Println(errors.Is(err, effect.Unconfirmed), errors.Is(err, effect.Busy))
	if reject, ok := errors.AsType[effect.Reject](err); ok {
		fmt.Println("confirm", reject.Digest)
	}
	// Output:
	// true false
	// confirm 83dc02408e8af2fd
}
