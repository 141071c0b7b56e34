-- q0, pass through
select auction, bidder, price, t, extra from bid

-- q1, currency conversion
select auction, bidder, 0.908 * price as price, t, extra from bid

-- q2, selection
select auction, price from bid where mod(auction, 7) = 0

-- q3, local item suggestion
select p.name, p.city, p.state, a.id from auction a join person p on a.seller = p.id
where a.category = 10 and p.state in ('OR', 'ID', 'CA')

-- q4, average winning price of a category
select category, avg(won) from (
  select a.category, max(b.price) as won from auction a, bid b where a.id = b.auction and b.t between a.t and a.expires group by a.id, a.category) w
group by category

-- q5, hot items
with counts as (
  select auction, count(*) as bids, window_start, window_end from hop(bid, t, interval '2 seconds', interval '10 seconds') h group by auction, window_start, window_end)
select c.auction, c.bids from counts c
join (select max(bids) as most, window_start, window_end from counts group by window_start, window_end) m
  on c.window_start = m.window_start and c.window_end = m.window_end and c.bids >= m.most

-- q6, a seller's average over the last ten auctions
select seller, avg(price) over (partition by seller order by t, id rows between 9 preceding and current row) from (
  select a.id, a.seller, b.price, b.t, row_number() over (partition by a.id order by b.price desc, b.t) as place
  from auction a, bid b where a.id = b.auction and b.t between a.t and a.expires) w
where place = 1

-- q7, highest bid
select b.auction, b.price, b.bidder, b.t from bid b
join (select max(price) as most, window_end from tumble(bid, t, interval '10 seconds') w group by window_start, window_end) m on b.price = m.most
where b.t between m.window_end - interval '10 seconds' and m.window_end

-- q8, new users who sell
select p.id, p.name, p.window_start
from (select id, name, window_start, window_end from tumble(person, t, interval '10 seconds') w group by id, name, window_start, window_end) p
join (select seller, window_start, window_end from tumble(auction, t, interval '10 seconds') w group by seller, window_start, window_end) a
  on p.id = a.seller and p.window_start = a.window_start and p.window_end = a.window_end

-- q9, winning bids
select id, item, reserve, seller, bidder, price, t from (
  select a.id, a.item, a.reserve, a.seller, b.bidder, b.price, b.t, row_number() over (partition by a.id order by b.price desc, b.t) as place
  from auction a, bid b where a.id = b.auction and b.t between a.t and a.expires) w
where place <= 1

-- q10, the folders of a log
select auction, bidder, price, t, to_char(t, 'YYYY-MM-DD') as day, to_char(t, 'HH24:MI') as minute from bid

-- q11, user sessions
select bidder, count(*) as bids, window_start, window_end from session(bid, t, interval '2 seconds', bidder) s group by bidder, window_start, window_end

-- q12, by event time where the suite has the time of arrival, which no table could check
select bidder, count(*) as bids, window_start, window_end from tumble(bid, t, interval '10 seconds') w group by bidder, window_start, window_end

-- q13, a side input
select b.auction, b.bidder, b.price, b.t, s.value from bid b join side s on mod(b.auction, 20) = s.key

-- q14, calculation
select auction, bidder, 0.908 * price as price,
  case when extract(hour from t) between 8 and 18 then 'day' when extract(hour from t) <= 6 or extract(hour from t) >= 20 then 'night' else 'other' end as period,
  length(extra) - length(replace(extra, 'c', '')) as cs
from bid where 0.908 * price > 1000000 and 0.908 * price < 50000000

-- q15, bidding statistics
select to_char(t, 'YYYY-MM-DD') as day, count(*) as bids, count(*) filter (where price < 10000) as low, count(*) filter (where price >= 1000000) as high,
  count(distinct bidder) as bidders, count(distinct bidder) filter (where price >= 10000 and price < 1000000) as middling, count(distinct auction) as auctions
from bid group by to_char(t, 'YYYY-MM-DD')

-- q16, channel statistics
select channel, to_char(t, 'YYYY-MM-DD') as day, max(to_char(t, 'HH24:MI')) as minute, count(*) as bids, count(*) filter (where price < 10000) as low,
  count(distinct bidder) as bidders, count(distinct auction) filter (where price >= 1000000) as dear
from bid group by channel, day

-- q17, auction statistics
select auction, to_char(t, 'YYYY-MM-DD') as day, count(*) as bids, count(*) filter (where price < 10000) as low, min(price), max(price), avg(price), sum(price)
from bid group by auction, day

-- q18, the last bid
select auction, bidder, price, channel, url, t from (select *, row_number() over (partition by bidder, auction order by t desc) as place from bid) w where place <= 1

-- q19, an auction's ten highest prices
select * from (select *, row_number() over (partition by auction order by price desc, t) as place from bid) w where place <= 10

-- q20, bids with their auctions
select auction, bidder, price, b.t, item, reserve, a.t as opened, expires, seller from bid b join auction a on b.auction = a.id where a.category = 10

-- q21, a channel's id
select auction, bidder, price, channel,
  case lower(channel) when 'apple' then '0' when 'google' then '1' else (regexp_match(url, '(&|^)channel_id=([^&]*)'))[2] end as channel_id
from bid where regexp_match(url, '(&|^)channel_id=([^&]*)') is not null or lower(channel) in ('apple', 'google')

-- q22, a URL's folders
select auction, bidder, price, channel, split_part(url, '/', 4) as first, split_part(url, '/', 5) as second, split_part(url, '/', 6) as third from bid
