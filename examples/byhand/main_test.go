package main

func Example() {
	main()
	// Output:
	// running weather {"city": "Oslo"}
	// settled - It is sunny in Oslo.
}
