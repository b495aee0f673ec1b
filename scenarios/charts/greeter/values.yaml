greeting: hello
tag: "1.0"
