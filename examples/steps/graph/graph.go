// Package graph stands for a database of who knows whom.
package graph

import "math/rand/v2"

// Friends makes up a graph, the same each time, and returns the friends of the people that owns accepts.
func Friends(people, edges int, owns func(person int) bool) map[int][]int {
	friends, random := map[int][]int{}, rand.New(rand.NewPCG(1, 2))
	for range edges {
		a, b := random.IntN(people), random.IntN(people)
		if owns(a) {
			friends[a] = append(friends[a], b)
		}
		if owns(b) {
			friends[b] = append(friends[b], a)
		}
	}
	return friends
}

// Steps is a plain breadth-first search, to check answers by.
func Steps(friends map[int][]int, from, to int) (steps int, connected bool) {
	distance := map[int]int{from: 0}
	for queue := []int{from}; len(queue) > 0; queue = queue[1:] {
		if queue[0] == to {
			return distance[to], true
		}
		for _, friend := range friends[queue[0]] {
			if _, seen := distance[friend]; !seen {
				distance[friend], queue = distance[queue[0]]+1, append(queue, friend)
			}
		}
	}
	return 0, false
}
