// All that a queue does in Redis, as one script, so that each step is atomic. docs/stored-layouts.md names the keys.
#pragma once

#include <string_view>

namespace seawall::queue {

// The script is this, then redis_order_script and redis_lanes_script, then redis_script_end.
inline constexpr std::string_view redis_script_start = R"lua(
local layout = 1
local verb, me, lease, now, service = ARGV[1], ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4]), ARGV[5]
local call = redis.call

-- KEYS are the queue's name alone, its name with the service's, and the list of the service's queues. Earlier releases
-- used the first, and so does a program with no service. Whoever first finds it without an owner adopts it, in place.
-- The service '@' only looks. In a cluster the list is in another slot, and a key that never exists takes its place.
local owner = call('HGET', KEYS[1], 'owner')
local function has_plain_name()
  if owner then return owner == service end
  if call('EXISTS', KEYS[2]) == 1 then return false end
  return service == '' or call('EXISTS', KEYS[1]) == 1
end
local meta = has_plain_name() and KEYS[1] or KEYS[2]

local ready, later, slots, group = meta .. ':ready', meta .. ':later', meta .. ':slots', 'sidecars'
local servers = meta .. ':servers'
local lanes, lane_totals = meta .. ':lanes', meta .. ':lane_totals'
local function lane_set(lane) return meta .. ':lane:' .. lane end
local function message(id) return meta .. ':message:' .. id end
local function index(state) return meta .. ':' .. state end
local function total(field) return tonumber(call('HGET', meta, field) or 0) end
local function up_to(set, score, count) return call('ZRANGEBYSCORE', set, '-inf', score, 'LIMIT', 0, count) end
local function held() return call('ZCARD', index('waiting')) + call('ZCARD', index('quarantined')) end
local function has_group() return (redis.pcall('XINFO', 'GROUPS', ready))[1] ~= nil end

local stored_layout = total('layout')
if stored_layout > layout then
  return redis.error_reply('NEWER ' .. meta .. ' is from a newer Seawall: its layout is version ' .. stored_layout ..
    ', and this release reads ' .. layout)
end

-- A Redis that is out of memory stops a script only at its first write, and never at a deletion.
-- Delivering is what frees memory, so it has to go on.
local function go_on_when_full() call('HDEL', meta, '') end

local function own()
  call('HSET', meta, 'layout', layout, 'owner', service)
  if KEYS[3] ~= KEYS[1] .. ':none' then call('SADD', KEYS[3], KEYS[1]) end
  stored_layout = layout
end

if meta == KEYS[1] and stored_layout > 0 and not owner and service ~= '@' then
  go_on_when_full()
  own()
  -- Earlier releases also stored the pause that followed a 401.
  if call('HGET', meta, 'paused') ~= 'by an operator' then call('HDEL', meta, 'paused') end
end

local function line_up_again() call('ZUNIONSTORE', later, 2, later, index('waiting'), 'AGGREGATE', 'MAX') end

-- Under accept_loss any key may have been evicted. The messages that are left must still be delivered.
local function create()
  if stored_layout == 0 then own() end
  if has_group() then return end
  call('XGROUP', 'CREATE', ready, group, 0, 'MKSTREAM')
  line_up_again()
end

local function line_up(id, due)
  local lane = due ~= 'inf' and call('HGET', message(id), 'lane')
  if lane then
    call('ZADD', lane_set(lane), due, id)
    call('ZADD', lanes, 'LT', due, lane)
    due = 'inf'
  end
  if tonumber(due) > now then return call('ZADD', later, due, id) end
  call('HSET', message(id), 'entry', call('XADD', ready, '*', 'id', id))
end

local function leave_line(id)
  call('ZREM', later, id)
  local entry, lane = unpack(call('HMGET', message(id), 'entry', 'lane'))
  if lane and call('ZREM', lane_set(lane), id) == 1 and call('EXISTS', lane_set(lane)) == 0 then
    call('ZREM', lanes, lane)
  end
  if not entry then return end
  call('XACK', ready, group, entry)
  call('XDEL', ready, entry)
  call('HDEL', message(id), 'entry')
end

local function promote(id)
  call('ZREM', later, id)
  local state, due, entry, parked = unpack(call('HMGET', message(id), 'state', 'due', 'entry', 'parked'))
  if state ~= 'waiting' then return call('ZREM', index('waiting'), id) end
  if parked then return call('ZADD', later, 'inf', id) end
  if not entry or not call('XRANGE', ready, entry, entry)[1] then line_up(id, due) end
end

local function server_time()
  local time = call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end
)lua";

inline constexpr std::string_view redis_script_end = R"lua(
-- Who holds a message, for how long they have been silent, and its entry in the stream.
local function holder(id)
  local entry = call('HGET', message(id), 'entry')
  local claim = entry and redis.pcall('XPENDING', ready, group, entry, entry, 1)[1]
  if claim then return claim[2], claim[3], entry end
end

-- It keeps its place, and looks like the claim of a sidecar that died long ago.
local function release(entry) call('XCLAIM', ready, group, 'nobody', 0, entry, 'TIME', 1, 'JUSTID') end

local function move(id, from, to, time)
  call('ZREM', index(from), id)
  call('ZADD', index(to), time, id)
  call('HSET', message(id), 'state', to, 'due', time)
end

local function erase(id)
  local state, size, slot = unpack(call('HMGET', message(id), 'state', 'size', 'slot'))
  if not state then return 0 end
  leave_line(id)
  leave_order(id)
  if state ~= 'delivered' then count_in_lane(id, -1) end
  call('ZREM', index(state), id)
  if call('HGET', slots, slot) == id then call('HDEL', slots, slot) end
  call('HINCRBY', meta, state == 'delivered' and 'kept_bytes' or 'bytes', 0 - size)
  return call('DEL', message(id))
end

-- A large payload would be copied twice on its way through Lua, so its key and its size stand in for it.
local function read(id, extra)
  local fields = {'state', 'key', 'subject', 'accepted', 'due', 'tries', 'attempts', 'reason', 'since', 'mark',
    'slot', 'fingerprint', 'order_key', 'commutes', 'lane', 'answer', 'context'}
  local found = call('HMGET', message(id), unpack(fields, 1, 15 + math.min(extra, 2)))
  if not found[1] then return false end
  if extra == 3 then
    local size = call('HSTRLEN', message(id), 'payload')
    found[#fields + 1] = size > 4194304 and {message(id), size} or call('HGET', message(id), 'payload')
  end
  table.insert(found, 1, id)
  return found
end

-- So that a sidecar whose policy lacks this queue does not take it for left behind.
local function announce()
  local time = server_time()
  if tonumber(call('ZSCORE', servers, me) or 0) > time + 2000 then return end
  call('ZREMRANGEBYSCORE', servers, '-inf', time)
  call('ZADD', servers, time + 3000, me)
  call('PEXPIRE', servers, 3000)
end

local function held_elsewhere()
  for _, consumer in ipairs(call('XPENDING', ready, group)[4] or {}) do
    local name = consumer[1]
    if name ~= me and call('XPENDING', ready, group, '-', '+', 1, name)[1][3] < lease then return true end
  end
end

local function claim_entries(count)
  local entries = {}
  for _, claim in ipairs(call('XPENDING', ready, group, 'IDLE', lease, '-', '+', count)) do
    entries[#entries + 1] = call('XCLAIM', ready, group, me, lease, claim[1])[1]
  end
  local room = count - #entries
  local fresh = room > 0 and call('XREADGROUP', 'GROUP', group, me, 'COUNT', room, 'STREAMS', ready, '>')
  for _, entry in ipairs(fresh and fresh[1][2] or {}) do entries[#entries + 1] = entry end
  return entries
end

local verbs = {}

-- The first copy may never have reached a replica. WAIT covers it only if this connection writes after it.
local function write_again(id)
  go_on_when_full()
  call('HSET', message(id), 'size', call('HGET', message(id), 'size'))
end

local function insert(id, state, since, due, size, slot, lane, ...)
  call('HSET', message(id), 'state', state, 'since', since, 'due', due, 'size', size, 'slot', slot, ...)
  create()
  if lane ~= '' then
    call('HSET', message(id), 'lane', lane)
    count_in_lane(id, 1)
  end
  if slot ~= '' then call('HSET', slots, slot, id) end
  call('HINCRBY', meta, 'bytes', size)
  call('ZADD', index(state), state == 'waiting' and since or due, id)
  return state == 'waiting' and join_order(id, due)
end

function verbs.add(id, due, size, most, most_bytes, slot, fingerprint, key, subject, context, payload, order_key,
                   commutes, lane)
  local twin = slot ~= '' and call('HGET', slots, slot)
  local twins_fingerprint = twin and call('HGET', message(twin), 'fingerprint')
  if twins_fingerprint then
    if twins_fingerprint ~= fingerprint then return {'key_reused', ''} end
    write_again(twin)
    return {'duplicate', twin}
  end
  -- As `has_room` says.
  local count, bytes = held(), total('bytes') + size
  if lane ~= '' then count, bytes = count + lane_total('held:', lane), bytes + lane_total('bytes:', lane) end
  if count >= tonumber(most) or bytes > tonumber(most_bytes) then return {'queue_full', ''} end
  return {'stored', id, insert(id, 'waiting', due, due, size, slot, lane, 'accepted', now, 'fingerprint', fingerprint,
    'key', key, 'subject', subject, 'context', context, 'payload', payload, 'order_key', order_key,
    'commutes', commutes)}
end

-- If another message has its slot, both are kept.
function verbs.copy_in(id, state, since, due, size, slot, ...)
  if call('EXISTS', message(id)) == 1 then return write_again(id) end
  insert(id, state, since, due, size, call('HEXISTS', slots, slot) == 1 and '' or slot, ...)
end

function verbs.copy_out(state, count, most_bytes)
  local found, bytes = {}, 0
  for _, id in ipairs(call('ZRANGE', index(state), 0, count - 1)) do
    if bytes >= tonumber(most_bytes) then break end
    local size = call('HGET', message(id), 'size')
    if size then found[#found + 1], bytes = read(id, 3), bytes + size else call('ZREM', index(state), id) end
  end
  return found
end

function verbs.settle(id, fate, due, tries, attempts, reason, answer)
  go_on_when_full()
  if call('HGET', message(id), 'state') ~= 'waiting' then return end
  if fate == 'released' then
    local name, _, entry = holder(id)
    if name ~= me then return end
    local lane, was_due = unpack(call('HMGET', message(id), 'lane', 'due'))
    if not lane then return release(entry) end
    leave_line(id)
    return line_up(id, was_due)
  end
  leave_line(id)
  if fate ~= 'rescheduled' then leave_order(id) end
  if fate == 'rescheduled' then
    line_up(id, due)
  elseif fate == 'quarantined' then
    move(id, 'waiting', fate, due)
  else
    local size = tonumber(call('HGET', message(id), 'size'))
    local subject = call('HGET', message(id), 'subject'):match('^[^?]*%??')
    local kept = call('HSTRLEN', message(id), 'key') + #subject + #answer
    count_in_lane(id, -1)
    call('HDEL', message(id), 'context', 'payload')
    call('HSET', message(id), 'size', kept, 'subject', subject)
    call('HINCRBY', meta, 'bytes', 0 - size)
    call('HINCRBY', meta, 'kept_bytes', kept)
    call('HINCRBY', meta, fate, 1)
    move(id, 'waiting', 'delivered', due)
  end
  call('HSET', message(id), 'due', due, 'tries', tries, 'attempts', attempts, 'reason', reason, 'answer', answer,
    'mark', total('delivered'))
end

-- False if nothing may be taken.
local function prepare_to_take(count)
  local unused = stored_layout == 0 and call('EXISTS', index('waiting')) == 0
  if unused or call('HEXISTS', meta, 'paused') == 1 then return false end
  go_on_when_full()
  create()
  for _, id in ipairs(up_to(later, now, count)) do promote(id) end
  return true
end

local function take_entries(count, most_bytes)
  local taken, bytes = {}, 0
  for _, entry in ipairs(count > 0 and claim_entries(count) or {}) do
    local id = entry[2][2]
    local size = call('HGET', message(id), 'size')
    if not size then
      -- Evicted, or deleted by hand. It must not block the others.
      call('XACK', ready, group, entry[1])
      call('XDEL', ready, entry[1])
      call('ZREM', index('waiting'), id)
    elseif bytes >= tonumber(most_bytes) then
      release(entry[1])
    else
      bytes = bytes + size
      taken[#taken + 1] = read(id, 3)
    end
  end
  return taken
end

function verbs.take(count, alone, most_bytes)
  if not prepare_to_take(count) then return {0, {}} end
  -- The queue had lanes once, or these were moved here from one that has.
  for _, lane in ipairs(up_to(lanes, now, 1)) do
    offer_lane(lane, count, false, false, {count = 0, bytes = 0, small = math.huge, most_bytes = math.huge})
  end
  if call('XLEN', ready) == 0 or (alone == '1' and held_elsewhere()) then return {0, {}} end
  return {total('delivered'), take_entries(tonumber(count), most_bytes)}
end

local function is_lane_held_elsewhere(lane)
  local name, silent_for = holder(call('HGET', lane_totals, 'last:' .. lane) or '')
  return name and name ~= me and silent_for < lease
end

-- Each lane is five arguments. Gives the messages, the lanes with when each is due, and a page of the survey.
function verbs.take_lanes(count, alone, most_bytes, small, poll, page, cursor)
  if not prepare_to_take(count) then return false end
  local moved = {count = 0, bytes = 0, most_bytes = tonumber(most_bytes), small = tonumber(small), poll = poll}
  local dues = {}
  for at = 13, #ARGV, 5 do
    local lane, wanted, small_only, newest, hurry_until = unpack(ARGV, at, at + 4)
    if hurry_until ~= '' then hurry_lane(lane, hurry_until, page) end
    -- Whoever holds the lane looks in it again when it is done.
    local is_taken = alone == '1' and is_lane_held_elsewhere(lane)
    local due = is_taken and now + 4 * poll or offer_lane(lane, wanted, small_only == '1', newest == '1', moved)
    if due then dues[#dues + 1], dues[#dues + 2] = lane, due end
  end
  local taken = take_entries(moved.count + count, most_bytes)
  return {taken, dues, cursor ~= '' and call('ZSCAN', lanes, cursor, 'COUNT', page)}
end

local function expire(before, reason, most)
  local expired = {}
  for _, id in ipairs(before ~= '' and up_to(index('waiting'), before, most) or {}) do
    local name, silent_for = holder(id)
    if call('EXISTS', message(id)) == 0 then
      call('ZREM', index('waiting'), id)
    elseif not name or silent_for >= lease then
      leave_line(id)
      leave_order(id)
      move(id, 'waiting', 'quarantined', now)
      call('HSET', message(id), 'reason', reason)
      expired[#expired + 1] = id
    end
  end
  return expired
end

-- Says whether there is more to purge.
local function purge(before, room, room_bytes, most)
  local delivered = index('delivered')
  for _ = 1, most do
    local oldest = call('ZRANGE', delivered, 0, 0, 'WITHSCORES')
    local crowded = call('ZCARD', delivered) > room or total('kept_bytes') > room_bytes
    if not oldest[1] or (not crowded and tonumber(oldest[2]) > before) then return false end
    if erase(oldest[1]) == 0 then call('ZREM', delivered, oldest[1]) end
  end
  return true
end

function verbs.upkeep(expire_before, reason, purge_before, room, room_bytes, most, claims)
  local lost = {}
  go_on_when_full()
  announce()
  if stored_layout > 0 then
    create()
    if call('ZCARD', index('waiting')) > call('XLEN', ready) + call('ZCARD', later) then line_up_again() end
    sweep_order()
    mend_lanes()
    if held() == 0 and total('bytes') ~= 0 then call('HSET', meta, 'bytes', 0) end
    if held() == 0 then call('DEL', lane_totals) end
  end
  for id in claims:gmatch('%S+') do
    local name, _, entry = holder(id)
    if name == me then call('XCLAIM', ready, group, me, 0, entry, 'JUSTID') else lost[#lost + 1] = id end
  end
  for _, consumer in ipairs(stored_layout > 0 and call('XINFO', 'CONSUMERS', ready, group) or {}) do
    if consumer[4] == 0 and consumer[6] > lease then call('XGROUP', 'DELCONSUMER', ready, group, consumer[2]) end
  end
  local expired = expire(expire_before, reason, most)
  local more = purge(tonumber(purge_before), tonumber(room), tonumber(room_bytes), tonumber(most))
  return {lost, expired, more or #expired == tonumber(most)}
end

function verbs.leave() call('ZREM', servers, me) end

local function is_served()
  if call('ZCOUNT', servers, server_time(), '+inf') > 0 then return true end
  -- Earlier releases do not announce themselves.
  return service == '@' and has_group() and held_elsewhere() or false
end

function verbs.status()
  local oldest = call('ZRANGE', index('waiting'), 0, 0, 'WITHSCORES')[2]
  return {call('HGET', meta, 'paused'), call('ZCARD', index('waiting')), call('ZCARD', index('quarantined')),
    total('delivered') + total('rescued'), total('bytes'), oldest or now, is_served()}
end

function verbs.must_wait(key, commutes) return (next_turn(key, commutes)) end

function verbs.hurry(key)
  local first = first_in(0, redis.sha1hex(key))
  local id = first and id_of(first)
  if id and call('HEXISTS', message(id), 'parked') == 0 and call('ZREM', later, id) == 1 then
    call('HSET', message(id), 'due', now)
    line_up(id, now)
  end
  return 0
end

function verbs.ordered() return call('EXISTS', turns(0)) == 1 and 2 or call('EXISTS', turns(1)) end

function verbs.find(id, with_content) return read(id, with_content == '1' and 3 or 1) end

function verbs.list(state, first, last)
  local found = {}
  for _, id in ipairs(call('ZRANGE', index(state), first, last)) do found[#found + 1] = read(id, 0) or nil end
  return found
end

function verbs.retry(...)
  local count = 0
  go_on_when_full()
  for _, id in ipairs({...}) do
    local state, since, parked = unpack(call('HMGET', message(id), 'state', 'since', 'parked'))
    if state == 'quarantined' then
      call('HDEL', message(id), 'tries', 'attempts', 'mark')
      since = now
    end
    if state == 'quarantined' or (not parked and call('ZREM', later, id) == 1) then
      since = math.min(now, tonumber(since))
      move(id, state, 'waiting', since)
      call('HSET', message(id), 'since', since, 'due', now)
      if state == 'quarantined' then join_order(id, now) else line_up(id, now) end
    end
    if state and state ~= 'delivered' then count = count + 1 end
  end
  return count
end

function verbs.drop(...)
  local count = 0
  go_on_when_full()
  for _, id in ipairs({...}) do count = count + erase(id) end
  return count
end

function verbs.pause(why)
  go_on_when_full()
  create()
  call('HSET', meta, 'paused', why)
end

function verbs.resume() call('HDEL', meta, 'paused') end

return verbs[verb](unpack(ARGV, 6))
)lua";

}  // namespace seawall::queue
