// All that a queue does in Redis, as one script, so that each step is atomic. docs/stored-layouts.md names the keys.
#pragma once

#include <string_view>

namespace seawall::queue {

inline constexpr std::string_view redis_script = R"lua(
local layout = 1
local meta, verb, me, lease, now = KEYS[1], ARGV[1], ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4])
local ready, later, slots, group = meta .. ':ready', meta .. ':later', meta .. ':slots', 'sidecars'
local call = redis.call
local function message(id) return meta .. ':message:' .. id end
local function index(state) return meta .. ':' .. state end
local function total(field) return tonumber(call('HGET', meta, field) or 0) end
local function up_to(set, score, count) return call('ZRANGEBYSCORE', set, '-inf', score, 'LIMIT', 0, count) end

local stored_layout = total('layout')
if stored_layout > layout then
  return redis.error_reply('NEWER ' .. meta .. ' is from a newer Seawall: its layout is version ' .. stored_layout ..
    ', and this release reads ' .. layout)
end

local function create()
  if stored_layout > 0 then return end
  call('HSET', meta, 'layout', layout)
  call('XGROUP', 'CREATE', ready, group, 0, 'MKSTREAM')
end

-- A Redis that is out of memory stops a script only at its first write, and never at a deletion.
-- Delivering is what frees memory, so it has to go on.
local function go_on_when_full() call('HDEL', meta, '') end

local function line_up(id, due)
  if tonumber(due) > now then return call('ZADD', later, due, id) end
  call('HSET', message(id), 'entry', call('XADD', ready, '*', 'id', id))
end

local function leave_line(id)
  local entry = call('HGET', message(id), 'entry')
  if not entry then return call('ZREM', later, id) end
  call('XACK', ready, group, entry)
  call('XDEL', ready, entry)
  call('HDEL', message(id), 'entry')
end

-- Who holds a message, for how long they have been silent, and its entry in the stream.
local function holder(id)
  local entry = call('HGET', message(id), 'entry')
  local claim = entry and call('XPENDING', ready, group, entry, entry, 1)[1]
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
  call('ZREM', index(state), id)
  call('HDEL', slots, slot)
  call('HINCRBY', meta, state == 'delivered' and 'kept_bytes' or 'bytes', 0 - size)
  return call('DEL', message(id))
end

local function read(id, extra)
  local fields = {'state', 'key', 'subject', 'accepted', 'due', 'tries', 'attempts', 'reason', 'since', 'mark',
    'answer', 'context', 'payload'}
  local found = call('HMGET', message(id), unpack(fields, 1, 10 + extra))
  table.insert(found, 1, id)
  return found[2] and found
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

function verbs.add(id, due, size, most, most_bytes, slot, fingerprint, key, subject, context, payload)
  local twin = slot ~= '' and call('HGET', slots, slot)
  if twin then
    if call('HGET', message(twin), 'fingerprint') == fingerprint then return {'duplicate', twin} end
    return {'key_reused', ''}
  end
  local held = call('ZCARD', index('waiting')) + call('ZCARD', index('quarantined'))
  if held >= tonumber(most) or total('bytes') + size > tonumber(most_bytes) then return {'queue_full', ''} end
  create()
  call('HSET', message(id), 'state', 'waiting', 'accepted', now, 'since', due, 'due', due, 'size', size, 'slot', slot,
    'fingerprint', fingerprint, 'key', key, 'subject', subject, 'context', context, 'payload', payload)
  if slot ~= '' then call('HSET', slots, slot, id) end
  call('HINCRBY', meta, 'bytes', size)
  call('ZADD', index('waiting'), due, id)
  line_up(id, due)
  return {'stored', id}
end

function verbs.settle(id, fate, due, tries, attempts, reason, answer, pauses)
  go_on_when_full()
  if pauses == '1' then verbs.pause(reason) end
  if call('HGET', message(id), 'state') ~= 'waiting' then return end
  if fate == 'released' then
    local name, _, entry = holder(id)
    return name == me and release(entry)
  end
  leave_line(id)
  if fate == 'rescheduled' then
    call('ZADD', later, due, id)
  elseif fate == 'quarantined' then
    move(id, 'waiting', fate, due)
  else
    local size = tonumber(call('HGET', message(id), 'size'))
    local kept = call('HSTRLEN', message(id), 'key') + call('HSTRLEN', message(id), 'subject') + #answer
    call('HDEL', message(id), 'context', 'payload')
    call('HSET', message(id), 'size', kept)
    call('HINCRBY', meta, 'bytes', 0 - size)
    call('HINCRBY', meta, 'kept_bytes', kept)
    call('HINCRBY', meta, fate, 1)
    move(id, 'waiting', 'delivered', due)
  end
  call('HSET', message(id), 'due', due, 'tries', tries, 'attempts', attempts, 'reason', reason, 'answer', answer,
    'mark', total('delivered'))
end

function verbs.take(count, alone, most_bytes)
  local taken, bytes = {}, 0
  if stored_layout == 0 or call('HEXISTS', meta, 'paused') == 1 then return {0, taken} end
  go_on_when_full()
  for _, id in ipairs(up_to(later, now, count)) do
    call('ZREM', later, id)
    line_up(id, now)
  end
  if call('XLEN', ready) == 0 or (alone == '1' and held_elsewhere()) then return {0, taken} end
  for _, entry in ipairs(claim_entries(tonumber(count))) do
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
  return {total('delivered'), taken}
end

local function expire(before, reason, most)
  local expired = {}
  for _, id in ipairs(before ~= '' and up_to(index('waiting'), before, most) or {}) do
    local name, silent_for = holder(id)
    if not name or silent_for >= lease then
      leave_line(id)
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

function verbs.upkeep(expire_before, reason, purge_before, room, room_bytes, most, held)
  local lost = {}
  go_on_when_full()
  for id in held:gmatch('%S+') do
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

function verbs.status()
  local oldest = call('ZRANGE', index('waiting'), 0, 0, 'WITHSCORES')[2]
  return {call('HGET', meta, 'paused'), call('ZCARD', index('waiting')), call('ZCARD', index('quarantined')),
    total('delivered') + total('rescued'), total('bytes'), oldest or now}
end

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
    local state, since = unpack(call('HMGET', message(id), 'state', 'since'))
    if state == 'quarantined' then
      call('HDEL', message(id), 'tries', 'attempts', 'mark')
      since = now
    end
    if state == 'quarantined' or call('ZREM', later, id) == 1 then
      since = math.min(now, tonumber(since))
      move(id, state, 'waiting', since)
      call('HSET', message(id), 'since', since, 'due', now)
      line_up(id, now)
    end
    if state and state ~= 'delivered' then count = count + 1 end
  end
  return count
end

verbs.drop = erase

function verbs.pause(why)
  go_on_when_full()
  create()
  call('HSET', meta, 'paused', why)
end

function verbs.resume() call('HDEL', meta, 'paused') end

return verbs[verb](unpack(ARGV, 5))
)lua";

}  // namespace seawall::queue
