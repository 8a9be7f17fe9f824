// Package amend makes go-mysql-server answer as MySQL does, where a comparison of the two has shown that it would not.
//   - [Statement] goes between the parser and the binder, [Bound] between that and the analyzer, and [Analyzed] after it.
//   - They leave comparisons as the library's own expressions, and columns bare wherever that is right, so
//     that filters and joins can still use indexes.
//   - Amending twice changes nothing more.
//   - The test in compat that compares with MySQL is what shows whether an amendment is still needed.
package amend
