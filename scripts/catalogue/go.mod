module github.com/pawl/pawl/scripts/catalogue

go 1.26.0

require github.com/pawl/pawl v0.0.0

replace github.com/pawl/pawl => ../..
