// Package console tests the web console in headless Chromium, against the built binary.
//
// With -console.shots=FOLDER, TestPagesFitEveryWindowAndTheme also saves a screenshot of each page.
package console
