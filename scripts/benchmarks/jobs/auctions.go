package main

import (
	"fmt"
	"time"
)

// Nexmark's events, one each millisecond. Of fifty, the first is a person, three are auctions, and the rest bids. Nexmark.java has the same.
type (
	person struct {
		ID                int64
		Name, City, State string
		T                 time.Time
	}
	auction struct {
		ID               int64
		Item             string
		Reserve          int64
		Expires          time.Time
		Seller, Category int64
		T                time.Time
	}
	bid struct {
		Auction, Bidder, Price int64
		Channel, URL, Extra    string
		T                      time.Time
	}
)

const (
	firstTime = 1_777_672_800_000
	textCount = 10_000
)

var (
	states      = []string{"AZ", "CA", "ID", "OR", "WA", "WY"}
	hotChannels = []string{"Google", "Facebook", "Baidu", "Apple"}
	magnitudes  = []int64{1, 10, 100, 1000, 10_000, 100_000}

	names    = texts(func(i int64) string { return letters(i, 8+i%9) })
	extras   = texts(func(i int64) string { return letters(i, 50+i%21) })
	channels = texts(func(i int64) string { return fmt.Sprint("channel-", i) })
	urls     = texts(func(i int64) string {
		url := "https://shop.test/" + letters(i, 3+i%3) + "/" + letters(i+1, 3+i%2) + "/" + letters(i+2, 4) + "/item.htm?query=1"
		if i%10 > 0 {
			url += fmt.Sprint("&channel_id=", i)
		}
		return url
	})
)

// random is not negative.
func random(n, salt int64) int64 {
	mixed := uint64(n*16+salt) * 0x9E3779B97F4A7C15
	mixed = (mixed ^ mixed>>32) * 0xD6E8FEB86659FD93
	return int64((mixed ^ mixed>>32) >> 1)
}

func letters(seed, length int64) string {
	text := make([]byte, length)
	for i := range length {
		text[i] = 'a' + byte(random(100*seed+i, 0)%26)
	}
	return string(text)
}

func texts(of func(int64) string) (all []string) {
	for i := range int64(textCount) {
		all = append(all, of(i))
	}
	return all
}

// recent picks the hot id of its hundred, except once in a number of times, when it picks one of the latest.
func recent(last, hotOneIn, latest, r int64) int64 {
	if r%hotOneIn > 0 {
		return last / 100 * 100
	}
	return last - r/hotOneIn%min(latest, last+1)
}

func price(r int64) int64 { return (100 + r%900) * magnitudes[r/900%6] }

func timeOf(n int64) time.Time { return time.UnixMilli(firstTime + n) }

func personAt(n int64) person {
	return person{n / 50, names[random(n, 1)%textCount], names[random(n, 2)%10], states[random(n, 3)%6], timeOf(n)}
}

func auctionAt(n int64) auction {
	return auction{n/50*3 + n%50 - 1, names[random(n, 1)%textCount], price(random(n, 2)), timeOf(n + 1 + random(n, 3)%3334),
		recent(n/50, 4, 1000, random(n, 4)), 10 + random(n, 5)%5, timeOf(n)}
}

func bidAt(n int64) bid {
	r := random(n, 4)
	channel := channels[r/8%textCount]
	if r%2 == 0 {
		channel = hotChannels[r/2%4]
	}
	return bid{recent(n/50*3+2, 2, 100, random(n, 1)), recent(n/50, 4, 1000, random(n, 2)), price(random(n, 3)),
		channel, urls[r/8%textCount], extras[random(n, 5)%textCount], timeOf(n)}
}
