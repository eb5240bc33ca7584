package endpoint

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const wanted = "write it as in 2026-03-02T09:00:00Z"

// A clock reads the times of one file. What one time leaves open, another may settle.
type clock struct {
	ReadOptions
	// The first line of each kind, or 0.
	zoned, local, dayFirst, monthFirst int

	open     []openDate
	openLine int
	openText string
}

// An openDate reads as a day and a month in either order. It holds the day first until it is settled.
type openDate struct {
	at         *time.Time
	monthFirst time.Time
}

var (
	number    = regexp.MustCompile(`^(\d{1,19})(?:[.,](\d{1,20}))?$`)
	timeOfDay = regexp.MustCompile(`^\s*\d{1,2}:\d\d`)
	// The date, then hour, minute, second, fraction, AM or PM, and the zone's sign, hours and minutes.
	stamp = regexp.MustCompile(`(?i)^(.+?)(?:[T_:]|,? +|, at | at )(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,](\d{1,12}))?)? *([AP]M)? *` +
		`((?:Z|UTC|GMT)?(?:([+-])(\d\d?):?(\d\d)?)?)(?: UTC)?$`)
	spaces = strings.NewReplacer("\u00a0", " ", "\u202f", " ")

	plainDates = []string{
		"2006-1-2", "2006/1/2", "2006.1.2", "20060102", "2.1.2006", "2.1.06", "2 Jan 2006", "2 January 2006", "2-Jan-2006",
		"2-Jan-06", "2/Jan/2006", "Jan 2 2006", "Jan 2, 2006", "January 2 2006", "January 2, 2006", "Mon, 2 Jan 2006",
		"Monday, January 2, 2006", "Monday, 2 January 2006",
	}
	// Each pair has the day first, then the month first.
	openDates = [][2]string{{"2/1/2006", "1/2/2006"}, {"2/1/06", "1/2/06"}, {"2-1-2006", "1-2-2006"}}
)

// read sets at to a time, in UTC. It may change at again in settle.
func (c *clock) read(at *time.Time, text string, line int) error {
	if t, err := time.Parse(time.RFC3339, text); err == nil {
		*at, c.zoned = t.UTC(), cmp.Or(c.zoned, line)
		return nil
	}
	if text == "" {
		return errors.New("the event has no time")
	}
	if m := number.FindStringSubmatch(text); m != nil {
		return c.count(at, m[1], m[2], line)
	}
	m := stamp.FindStringSubmatch(spaces.Replace(text[:min(len(text), 100)]))
	if m == nil {
		return fmt.Errorf("the time %.60q is not a date with a time of day; %s", text, wanted)
	}
	on, ok := c.timeOfDay(m, line)
	if ok {
		for _, layout := range plainDates {
			if date, err := time.Parse(layout, m[1]); err == nil {
				*at = on(date)
				return nil
			}
		}
		for _, layouts := range openDates {
			if c.either(at, layouts, m[1], on, line) {
				return nil
			}
		}
	}
	if c.Dates != "" {
		return fmt.Errorf("the time %.60q cannot be read, with --dates %s; %s", text, c.Dates, wanted)
	}
	return fmt.Errorf("the time %.60q cannot be read; %s", text, wanted)
}

// timeOfDay returns a function that puts a stamp's time on a date.
func (c *clock) timeOfDay(m []string, line int) (on func(date time.Time) time.Time, ok bool) {
	hour, minute, second := integer(m[2]), integer(m[3]), integer(m[4])
	ok = hour < 24 && minute < 60 && second <= 60 && integer(m[9]) < 24 && integer(m[10]) < 60
	if m[6] != "" {
		if ok, hour = ok && hour <= 12, hour%12; strings.EqualFold(m[6], "PM") {
			hour += 12
		}
	}
	var zone *time.Location
	if m[7] == "" {
		zone = c.localZone(line)
	} else {
		zone = time.FixedZone("", integer(m[8]+"1")*(integer(m[9])*3600+integer(m[10])*60))
		c.zoned = cmp.Or(c.zoned, line)
	}
	return func(date time.Time) time.Time {
		return time.Date(date.Year(), date.Month(), date.Day(), hour, minute, second, billionths(m[5]), zone).UTC()
	}, ok
}

func (c *clock) localZone(line int) *time.Location {
	c.local = cmp.Or(c.local, line)
	return cmp.Or(c.Zone, time.UTC)
}

func integer(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

func billionths(fraction string) int { return integer((fraction + "000000000")[:9]) }

// either reads a date whose day and month could be in either order.
func (c *clock) either(at *time.Time, layouts [2]string, text string, on func(time.Time) time.Time, line int) bool {
	dayFirst, err := time.Parse(layouts[0], text)
	day := err == nil && c.Dates != "mdy"
	monthFirst, err := time.Parse(layouts[1], text)
	month := err == nil && c.Dates != "dmy"
	switch {
	case day && month:
		*at = on(dayFirst)
		if !dayFirst.Equal(monthFirst) {
			c.open = append(c.open, openDate{at, on(monthFirst)})
			c.openLine, c.openText = cmp.Or(c.openLine, line), cmp.Or(c.openText, text)
		}
	case day:
		*at, c.dayFirst = on(dayFirst), cmp.Or(c.dayFirst, line)
	case month:
		*at, c.monthFirst = on(monthFirst), cmp.Or(c.monthFirst, line)
	}
	return day || month
}

// count reads a number by its size: a spreadsheet's days, or Unix time in seconds or their thousandths and so on.
func (c *clock) count(at *time.Time, whole, fraction string, line int) error {
	switch n := len(whole); {
	case n == 5 && fraction != "":
		ofDay := (time.Duration(billionths(fraction)) * 86400).Round(time.Millisecond)
		t := time.Date(1899, 12, 30+integer(whole), 0, 0, 0, 0, time.UTC).Add(ofDay)
		*at = time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), c.localZone(line)).UTC()
	case n == 10 || n == 13 || n == 16 || n == 19:
		seconds, _ := strconv.ParseInt(whole[:10], 10, 64)
		*at, c.zoned = time.Unix(seconds, int64(billionths(whole[10:]+fraction))).UTC(), cmp.Or(c.zoned, line)
	default:
		return fmt.Errorf("the time %s is not a Unix time of this century; %s", whole, wanted)
	}
	return nil
}

// settle finishes the times that were left open, or says which line cannot be.
func (c *clock) settle() (line int, err error) {
	switch {
	case c.zoned != 0 && c.local != 0 && c.Zone == nil:
		return c.local, fmt.Errorf("this time has no zone and that of line %d has, so their order is unknown; "+
			"name the missing zone, as in --zone UTC or --zone Europe/Berlin", c.zoned)
	case c.dayFirst != 0 && c.monthFirst != 0:
		return c.monthFirst, fmt.Errorf("this date has the month first, and that of line %d has the day first; %s", c.dayFirst, wanted)
	case c.monthFirst != 0:
		for _, date := range c.open {
			*date.at = date.monthFirst
		}
	case c.dayFirst == 0 && c.open != nil:
		return c.openLine, fmt.Errorf("the date %s could have the day or the month first; say which with --dates dmy or --dates mdy", c.openText)
	}
	return 0, nil
}
