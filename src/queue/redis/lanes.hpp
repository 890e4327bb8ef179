// The part of the queue's script that hands out messages by lane. One that has a lane waits in that lane's own sorted
// set, and is in `later` with an infinite score. It enters the stream only to be claimed. It uses what
// redis_script_start defines.
#pragma once

#include <string_view>

namespace seawall::queue {

inline constexpr std::string_view redis_lanes_script = R"lua(
local function lane_total(field, lane) return tonumber(call('HGET', lane_totals, field .. lane) or 0) end

-- Of the messages that wait or are quarantined.
local function count_in_lane(id, sign)
  local lane, size = unpack(call('HMGET', message(id), 'lane', 'size'))
  if not lane then return end
  call('HINCRBY', lane_totals, 'bytes:' .. lane, sign > 0 and size or 0 - size)
  if call('HINCRBY', lane_totals, 'held:' .. lane, sign) > 0 then return end
  call('HDEL', lane_totals, 'held:' .. lane, 'bytes:' .. lane, 'last:' .. lane)
end

local function first_due(lane)
  local due = call('ZRANGE', lane_set(lane), 0, 0, 'WITHSCORES')[2]
  if due then call('ZADD', lanes, due, lane) else call('ZREM', lanes, lane) end
  return due or false
end

local function hurry_lane(lane, before, most)
  for _, id in ipairs(call('ZRANGEBYSCORE', lane_set(lane), now + 1, before, 'LIMIT', 0, most)) do
    if tonumber(call('HGET', message(id), 'tries') or 0) > 0 then
      call('HSET', message(id), 'due', now)
      line_up(id, now)
    end
  end
end

-- Under accept_loss a lane's set, or the list of lanes, may have been evicted. A page at a time puts them back.
local function mend_lanes()
  if call('EXISTS', lanes, lane_totals) == 0 then return end
  local from = call('HGET', meta, 'mended_to') or '0'
  local to, page = unpack(call('ZSCAN', later, from, 'COUNT', 100))
  if to ~= from then call('HSET', meta, 'mended_to', to) end
  for at = 1, #page, 2 do
    local lane, due, parked = unpack(call('HMGET', message(page[at]), 'lane', 'due', 'parked'))
    if lane and not parked and page[at + 1] == 'inf' then line_up(page[at], due) end
  end
end

-- Moves messages into the stream, and adds them to `moved`. Says when to look in the lane again.
local function offer_lane(lane, count, small_only, newest, moved)
  local set = lane_set(lane)
  local ids = newest and call('ZREVRANGEBYSCORE', set, now, '-inf', 'LIMIT', 0, count) or up_to(set, now, count)
  for place, id in ipairs(ids) do
    local state, size = unpack(call('HMGET', message(id), 'state', 'size'))
    if state == 'waiting' then
      local is_large = tonumber(size) > moved.small
      if moved.bytes >= moved.most_bytes or (is_large and place > 1) then break end
      if is_large and small_only then return now + moved.poll end
      call('ZREM', later, id)
      call('HSET', message(id), 'entry', call('XADD', ready, '*', 'id', id))
      call('HSET', lane_totals, 'last:' .. lane, id)
      moved.count, moved.bytes = moved.count + 1, moved.bytes + size
    end
    call('ZREM', set, id)
  end
  return first_due(lane)
end
)lua";

}  // namespace seawall::queue
