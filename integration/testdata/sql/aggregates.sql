select k, variance(d) v, var_pop(n) filter (where n > 0) p, round(stddev(d)::numeric, 9) s, round(stddev_pop(n)::numeric, 9) q from a group by k

select k, n, var_samp(d) over (partition by k order by t) v from a

select k, var_pop(d) v, window_start from tumble(a, t, interval '30 seconds') w group by k, window_start, window_end

select k, string_agg(s, ', ' order by t desc, s) all_, string_agg(distinct upper(s), null) once, array_agg(n order by n desc nulls last)::text ns from a group by k

select array_agg(distinct n)::text ns, array_agg(s) filter (where n > 99)::text none_, jsonb_agg(s order by d, s)::text js, cardinality(array_agg(d)) size from a

select k, percentile_cont(0.3) within group (order by d) c, percentile_disc(0.5) within group (order by s desc) m, percentile_disc(0) within group (order by t) earliest from a group by k

select k, string_agg(n::text, '/' order by n) ns, window_end from tumble(a, t, interval '30 seconds') w group by k, window_start, window_end

select k, (select string_agg(y.s, '+' order by y.s) from a y where y.k = x.n) texts, (select variance(y.n) from a y where y.k = x.n) v from a x
