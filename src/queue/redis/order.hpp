// The part of the queue's script that keeps messages with one order key in turn. One that must wait is marked `parked`,
// and is in `later` with an infinite score. It uses what redis_script_start defines.
#pragma once

#include <string_view>

namespace seawall::queue {

inline constexpr std::string_view redis_order_script = R"lua(
-- A set for each value of `commutes`. A member is 40 digits for the order key, 16 for its turn, and the message's id.
local function turns(commutes) return meta .. ':order:' .. commutes end
local function turn_of(member) return member and tonumber(member:sub(41, 56)) end
local function id_of(member) return member:sub(57) end
local function first_in(commutes, lane)
  return call('ZRANGEBYLEX', turns(commutes), '[' .. lane, '(' .. lane .. ':', 'LIMIT', 0, 1)[1]
end
local function last_in(commutes, lane)
  return call('ZREVRANGEBYLEX', turns(commutes), '(' .. lane .. ':', '[' .. lane, 'LIMIT', 0, 1)[1]
end

-- Whether a message that began to wait now would be parked, and its turn.
local function next_turn(key, commutes)
  local lane = redis.sha1hex(key)
  local exclusive, commuting = turn_of(last_in(0, lane)), turn_of(last_in(1, lane))
  local must_wait = exclusive ~= nil or (commuting ~= nil and commutes == '0')
  return must_wait, string.format('%s%016d', lane, math.max(exclusive or 0, commuting or 0) + 1)
end

local function wake(id)
  if call('HDEL', message(id), 'parked') == 1 then promote(id) end
end

-- Takes out a member, and wakes those whose turn it now is.
local function pass_turn(commutes, member)
  local lane = member:sub(1, 40)
  call('ZREM', turns(commutes), member)
  call('HDEL', message(id_of(member)), 'turn', 'parked')
  local exclusive, commuting = first_in(0, lane), first_in(1, lane)
  if exclusive and (not commuting or turn_of(exclusive) < turn_of(commuting)) then return wake(id_of(exclusive)) end
  if commutes == '1' then return end
  local barrier = exclusive or lane .. ':'
  for _, each in ipairs(call('ZRANGEBYLEX', turns(1), '[' .. lane, '(' .. barrier)) do wake(id_of(each)) end
end

local function leave_order(id)
  local turn, commutes = unpack(call('HMGET', message(id), 'turn', 'commutes'))
  if turn then pass_turn(commutes, turn .. id) end
end

-- Lines it up or parks it. Says for how many milliseconds a poll has been able to see that such messages wait.
local function join_order(id, due)
  local key, commutes = unpack(call('HMGET', message(id), 'order_key', 'commutes'))
  if not key or key == '' then
    line_up(id, due)
    return false
  end
  leave_order(id)
  local time, since = server_time(), 'ordered_since:' .. commutes
  if call('EXISTS', turns(commutes)) == 0 then call('HSET', meta, since, time) end
  local must_wait, turn = next_turn(key, commutes)
  call('ZADD', turns(commutes), 0, turn .. id)
  call('HSET', message(id), 'turn', turn)
  if must_wait then call('HSET', message(id), 'parked', 1) end
  line_up(id, must_wait and 'inf' or due)
  return time - tonumber(call('HGET', meta, since) or time)
end

local function is_held_back(id)
  local turn, commutes = unpack(call('HMGET', message(id), 'turn', 'commutes'))
  local function is_ahead(kind) return (turn_of(first_in(kind, turn:sub(1, 40))) or math.huge) < turn_of(turn) end
  return turn and (is_ahead(0) or (commutes == '0' and is_ahead(1)))
end

-- A replica of an earlier release finishes messages without passing their turn on, and Redis may evict any key.
-- Neither must hold up the rest for good. Each call takes a sample, and more while it finds such members.
local function sweep_order()
  for _, commutes in ipairs({'0', '1'}) do
    for _ = 1, 100 do
      local found = false
      for _, member in ipairs(call('ZRANDMEMBER', turns(commutes), 10)) do
        if call('HGET', message(id_of(member)), 'state') ~= 'waiting' then
          pass_turn(commutes, member)
          found = true
        end
      end
      if not found then break end
    end
  end
  for _, id in ipairs(call('ZRANGEBYSCORE', later, 'inf', 'inf', 'LIMIT', 0, 10)) do
    if not is_held_back(id) then
      call('HDEL', message(id), 'parked')
      promote(id)
    end
  end
end
)lua";

}  // namespace seawall::queue
