-- q0
SELECT auction, bidder, price, t, extra FROM bid

-- q1
SELECT auction, bidder, 0.908 * price AS price, t, extra FROM bid

-- q2
SELECT auction, price FROM bid WHERE MOD(auction, 7) = 0

-- q3
SELECT p.name, p.city, p.`state`, a.id FROM auction a JOIN person p ON a.seller = p.id WHERE a.category = 10 AND p.`state` IN ('OR', 'ID', 'CA')

-- q4
SELECT category, AVG(won) FROM (
  SELECT a.category, MAX(b.price) AS won FROM auction a, bid b WHERE a.id = b.auction AND b.t BETWEEN a.t AND a.expires GROUP BY a.id, a.category)
GROUP BY category

-- q5
WITH counts AS (SELECT auction, COUNT(*) AS bids, window_start, window_end
  FROM TABLE(HOP(TABLE bid, DESCRIPTOR(t), INTERVAL '2' SECOND, INTERVAL '10' SECOND)) GROUP BY auction, window_start, window_end)
SELECT c.auction, c.bids FROM counts c JOIN (SELECT MAX(bids) AS most, window_start, window_end FROM counts GROUP BY window_start, window_end) m
  ON c.window_start = m.window_start AND c.window_end = m.window_end AND c.bids >= m.most

-- q7
SELECT b.auction, b.price, b.bidder, b.t FROM bid b
JOIN (SELECT MAX(price) AS most, window_end FROM TABLE(TUMBLE(TABLE bid, DESCRIPTOR(t), INTERVAL '10' SECOND)) GROUP BY window_start, window_end) m ON b.price = m.most
WHERE b.t BETWEEN m.window_end - INTERVAL '10' SECOND AND m.window_end

-- q8
SELECT p.id, p.name, p.window_start
FROM (SELECT id, name, window_start, window_end FROM TABLE(TUMBLE(TABLE person, DESCRIPTOR(t), INTERVAL '10' SECOND)) GROUP BY id, name, window_start, window_end) p
JOIN (SELECT seller, window_start, window_end FROM TABLE(TUMBLE(TABLE auction, DESCRIPTOR(t), INTERVAL '10' SECOND)) GROUP BY seller, window_start, window_end) a
  ON p.id = a.seller AND p.window_start = a.window_start AND p.window_end = a.window_end

-- q9
SELECT id, item, reserve, seller, bidder, price, t FROM (
  SELECT a.id, a.item, a.reserve, a.seller, b.bidder, b.price, b.t, ROW_NUMBER() OVER (PARTITION BY a.id ORDER BY b.price DESC, b.t) AS place
  FROM auction a, bid b WHERE a.id = b.auction AND b.t BETWEEN a.t AND a.expires)
WHERE place <= 1

-- q10
SELECT auction, bidder, price, t, DATE_FORMAT(t, 'yyyy-MM-dd'), DATE_FORMAT(t, 'HH:mm') FROM bid

-- q11, with a millisecond less, since Flink also merges sessions that only touch
SELECT bidder, COUNT(*), window_start, window_end + INTERVAL '0.001' SECOND
FROM TABLE(SESSION(TABLE bid PARTITION BY bidder, DESCRIPTOR(t), INTERVAL '1.999' SECOND)) GROUP BY bidder, window_start, window_end

-- q12
SELECT bidder, COUNT(*), window_start, window_end FROM TABLE(TUMBLE(TABLE bid, DESCRIPTOR(t), INTERVAL '10' SECOND)) GROUP BY bidder, window_start, window_end

-- q13
SELECT b.auction, b.bidder, b.price, b.t, s.label FROM (SELECT *, CAST(MOD(auction, 20) AS BIGINT) AS k FROM bid ) b JOIN side FOR SYSTEM_TIME AS OF b.arrived AS s ON b.k = s.id

-- q14
SELECT auction, bidder, 0.908 * price,
  CASE WHEN HOUR(t) BETWEEN 8 AND 18 THEN CAST('day' AS STRING) WHEN HOUR(t) <= 6 OR HOUR(t) >= 20 THEN CAST('night' AS STRING) ELSE CAST('other' AS STRING) END,
  CHAR_LENGTH(extra) - CHAR_LENGTH(REPLACE(extra, 'c', ''))
FROM bid WHERE 0.908 * price > 1000000 AND 0.908 * price < 50000000

-- q15
SELECT DATE_FORMAT(t, 'yyyy-MM-dd'), COUNT(*), COUNT(*) FILTER (WHERE price < 10000), COUNT(*) FILTER (WHERE price >= 1000000),
  COUNT(DISTINCT bidder), COUNT(DISTINCT bidder) FILTER (WHERE price >= 10000 AND price < 1000000), COUNT(DISTINCT auction)
FROM bid GROUP BY DATE_FORMAT(t, 'yyyy-MM-dd')

-- q16
SELECT channel, DATE_FORMAT(t, 'yyyy-MM-dd'), MAX(DATE_FORMAT(t, 'HH:mm')), COUNT(*), COUNT(*) FILTER (WHERE price < 10000),
  COUNT(DISTINCT bidder), COUNT(DISTINCT auction) FILTER (WHERE price >= 1000000)
FROM bid GROUP BY channel, DATE_FORMAT(t, 'yyyy-MM-dd')

-- q17
SELECT auction, DATE_FORMAT(t, 'yyyy-MM-dd'), COUNT(*), COUNT(*) FILTER (WHERE price < 10000), MIN(price), MAX(price), AVG(price), SUM(price)
FROM bid GROUP BY auction, DATE_FORMAT(t, 'yyyy-MM-dd')

-- q18
SELECT auction, bidder, price, channel, url, t FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY bidder, auction ORDER BY t DESC) AS place FROM bid ) WHERE place <= 1

-- q19
SELECT * FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY auction ORDER BY price DESC, t) AS place FROM bid ) WHERE place <= 10

-- q20
SELECT b.auction, bidder, price, b.t, item, reserve, a.t AS opened, expires, seller FROM bid b JOIN auction a ON b.auction = a.id WHERE a.category = 10

-- q21
SELECT auction, bidder, price, channel,
  CASE LOWER(channel) WHEN 'apple' THEN '0' WHEN 'google' THEN '1' ELSE REGEXP_EXTRACT(url, '(&|^)channel_id=([^&]*)', 2) END
FROM bid WHERE REGEXP_EXTRACT(url, '(&|^)channel_id=([^&]*)', 2) IS NOT NULL OR LOWER(channel) IN ('apple', 'google')

-- q22
SELECT auction, bidder, price, channel, SPLIT_INDEX(url, '/', 3), SPLIT_INDEX(url, '/', 4), SPLIT_INDEX(url, '/', 5) FROM bid
