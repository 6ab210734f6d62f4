-- Every change to a shared limit is one run of this script. store.cpp is the other side.
--
-- The state is one hash, so it has one cluster slot and one expiry, and is lost whole or not at
-- all. `layout` is plain text and the other fields are MessagePack. Times are in microseconds on
-- the server's clock. Lua's numbers are doubles, which hold these and every count exactly.
--
--   layout           the version of all this
--   head             opens_at, keep_until, and the first and last ticket of the two queues
--   roster           terms, server, born, and each member's lease
--   member:M         the number of M's latest connection
--   ticket:M:N       owner, id, charges, catch_up, and while it waits: queue, ahead, behind
--   any other        what one rule has in use, or a rate's theoretical arrival time
--
-- A ticket's charges are triples of a field, a cost and a bound. In the `hold` queue the bound is a
-- limit. In the `pace` queue it is how far the field may run ahead of the clock.
--
-- `catch_up` says, by field, how late a start may be and still count as on time. It may be missing,
-- and a process that does not know of it only admits a little less, so the layout is the same.
--
-- That is layout 1. A name whose spec has a rate for each key has layout 2, which turns.lua
-- describes. It adds fields, and keeps none of its rates in the `pace` queue.

local known_layouts = {['1'] = true, ['2'] = true}
local key = KEYS[1]
local clock = redis.call('TIME')
local now = clock[1] * 1e6 + clock[2]

local consumed = 0
local function argument()
    consumed = consumed + 1
    return ARGV[consumed]
end
local verb, me, connection = argument(), argument(), tonumber(argument())
local layout = verb == 'join' and argument()

-- Redis does not roll back a script that fails, so nothing is written before commit().

local cache, changed = {}, {}
local granted, notices = {}, {}

local function get(field)
    if cache[field] == nil then
        local stored = redis.call('HGET', key, field)
        cache[field] = stored and cmsgpack.unpack(stored)
    end
    return cache[field]
end

local function set(field, value)
    cache[field], changed[field] = value, true
    return value
end

local function edit(field)
    return set(field, get(field))
end

local function commit()
    for field in pairs(changed) do
        if cache[field] then
            redis.call('HSET', key, field, cmsgpack.pack(cache[field]))
        else
            redis.call('HDEL', key, field)
        end
    end
    if changed.head then redis.call('PEXPIREAT', key, math.ceil(cache.head.keep_until / 1e3)) end
    for _, notice in ipairs(notices) do
        redis.call('PUBLISH', key .. ':' .. notice[1], notice[2])
    end
end

if verb == 'join' then
    local found = redis.call('HGET', key, 'layout')
    -- Between known layouts, the terms decide: they differ too, unless nobody is left.
    if found and found ~= layout and not (known_layouts[found] and get('roster')) then
        return {'conflict', 'layout version ' .. found .. ', not ' .. layout}
    end
    -- A command from a connection that its sender has given up on may still arrive.
    if (get('member:' .. me) or 0) >= connection then return {'unknown'} end
    if not found then
        set('head', {opens_at = 0, keep_until = 0, first = {}, last = {}})
        set('roster', {leases = {}})
    end
elseif get('member:' .. me) ~= connection then
    return {'unknown'}
end
local head = get('head')

local function keep_until(time)
    if time > head.keep_until then edit('head').keep_until = time end
end

-- include turns.lua

-- Tickets

local function enqueue(name, ticket, queue)
    local last = head.last[queue]
    ticket.queue, ticket.ahead = queue, last
    if last then edit(last).behind = name else head.first[queue] = name end
    edit('head').last[queue] = name
end

local function dequeue(ticket)
    local queue, ahead, behind = ticket.queue, ticket.ahead, ticket.behind
    if ahead then edit(ahead).behind = behind else edit('head').first[queue] = behind end
    if behind then edit(behind).ahead = ahead else edit('head').last[queue] = ahead end
    ticket.queue, ticket.ahead, ticket.behind = nil, nil, nil
end

local function charge(charges, sign)
    for i = 1, #charges, 3 do
        local used = (get(charges[i]) or 0) + sign * charges[i + 1]
        set(charges[i], used > 0 and used)
    end
end

-- The first field that has no room, or that an earlier ticket is waiting for.
local function obstacle(charges, awaited)
    for i = 1, #charges, 3 do
        local field = charges[i]
        if awaited[field] or (get(field) or 0) > charges[i + 2] - charges[i + 1] then
            return field
        end
    end
end

local function announce(ticket)
    if ticket.owner == me then
        granted[#granted + 1] = ticket.id
    else
        notices[#notices + 1] = {ticket.owner, ticket.id}
    end
end

-- Returns a permit or withdraws a request. A second time, it does nothing.
local function remove(name)
    local ticket = get(name)
    if not ticket then return end
    if ticket.queue == 'pace' and ticket.behind then
        notices[#notices + 1] = {get(ticket.behind).owner, ''} -- its turn is sooner than it thinks
    end
    if ticket.turns then
        give_up_turns(ticket, 1)
    elseif ticket.queue then
        dequeue(ticket)
    else
        charge(ticket.charges, -1)
    end
    set(name, false)
end

-- Members

local function expel(members)
    if not next(members) then return end
    for _, field in ipairs(redis.call('HKEYS', key)) do
        if members[field:match('^ticket:(%x+):') or ''] then remove(field) end
    end
    for member in pairs(members) do
        set('member:' .. member, false)
        edit('roster').leases[member] = nil
    end
end

local function expel_expired()
    local expired = {}
    for member, ends in pairs(get('roster').leases) do
        if ends <= now then expired[member] = true end
    end
    expel(expired)
end

local function renew(lease)
    edit('roster').leases[me] = now + lease
    keep_until(now + 2 * lease)
end

-- A key may hold more than its limit, after a cut or because another process gives it a higher
-- one. That is a sign of lost permits only if this server may have lost the caller's.
local function is_overdrawn(charges, is_remembered)
    for i = 1, #charges, 3 do
        local is_excused = is_remembered and charges[i]:find('^per%-key')
        if not is_excused and obstacle({unpack(charges, i, i + 2)}, {}) then return true end
    end
end

-- Holders that this server has never heard of may exist for one lease after it took over.
local function wait_for_holders(restart_wait, is_forgotten)
    local roster = edit('roster')
    local info = redis.pcall('INFO', 'server')
    if type(info) ~= 'string' then info = '' end -- not allowed to this user: assume the worst
    local server = info:match('run_id:(%x+)') or ''
    local since = 0
    if not roster.born then
        local uptime = tonumber(info:match('uptime_in_seconds:(%d+)')) or 0
        roster.born = now
        since = math.min(now, (clock[1] - uptime + 1) * 1e6) -- uptime is in whole seconds
    elseif roster.server ~= server then -- a snapshot or a replica, which may be behind
        roster.born = now
        since = now
    end
    roster.server = server
    if is_forgotten then since = roster.born end
    edit('head').opens_at = math.max(head.opens_at, since + restart_wait)
end

local is_remembered = false
if verb == 'join' then
    local lease, terms, restart_wait = tonumber(argument()), argument(), tonumber(argument())
    local is_forgotten = argument() == 'leased' and not get('member:' .. me)
    expel_expired()
    local was_member = get('member:' .. me)
    if was_member then expel({[me] = true}) end -- it is about to say what it holds
    local roster = edit('roster')
    if next(roster.leases) and roster.terms ~= terms then
        return {'conflict', roster.terms .. ', not ' .. terms}
    end
    roster.terms = terms
    local last_server = roster.server
    wait_for_holders(restart_wait, is_forgotten)
    is_remembered = was_member and roster.server ~= '' and roster.server == last_server
    set('member:' .. me, connection)
    renew(lease)
    redis.call('HSET', key, 'layout', layout)
elseif verb == 'renew' then
    renew(tonumber(argument()))
    expel_expired()
elseif verb == 'leave' then
    expel({[me] = true})
end

-- What the caller has to say about its tickets

local is_open = now >= head.opens_at
local status = 'ok'
while consumed < #ARGV do
    local action, id = argument(), argument()
    local name = 'ticket:' .. me .. ':' .. id
    if action == 'drop' then
        remove(name)
    elseif action == 'turn' then
        take_turns(name, id, read_rates(), head.opens_at)
    elseif action == 'refund' then
        -- The ticket is gone, so in place of its id comes the time of its grant.
        local request_key = argument()
        refund(tonumber(id), request_key, read_rates())
    else
        local charges, catch_up = {}, nil
        for i = 1, 3 * argument(), 3 do
            charges[i] = argument()
            charges[i + 1] = tonumber(argument())
            charges[i + 2] = tonumber(argument())
            local lateness = tonumber(argument())
            if lateness > 0 then
                catch_up = catch_up or {}
                catch_up[charges[i]] = lateness
            end
        end
        local ticket = set(name, {owner = me, id = id, charges = charges, catch_up = catch_up})
        if action == 'held' then
            -- Work that is running counts, even if its permit has gone to someone else.
            if is_overdrawn(charges, is_remembered) then status = 'overdrawn' end
            charge(charges, 1)
        elseif action == 'hold' and is_open and not head.first.hold
            and not obstacle(charges, {}) then
            charge(charges, 1)
            announce(ticket)
        else
            enqueue(name, ticket, action)
        end
    end
end

-- The queues

-- Oldest first. A ticket is passed only while its own key is busy, and never by that key's.
local function serve_holders()
    local awaited = {}
    local name = head.first.hold
    while name do
        local ticket = get(name)
        local behind = ticket.behind
        local field = obstacle(ticket.charges, awaited)
        if not field then
            dequeue(edit(name))
            charge(ticket.charges, 1)
            announce(ticket)
        elseif field:find('^per%-key') then
            awaited[field] = true
        else
            return
        end
        name = behind
    end
end

-- GCRA, oldest first. Redis has no timers, so this plays the queue forward and says when the
-- caller's own turn comes. Nobody depends on another process to call at the right time.
local function serve_rates()
    local due, start = dues, now
    local name = head.first.pace
    while name do
        local ticket = get(name)
        local behind, charges = ticket.behind, ticket.charges
        for i = 1, #charges, 3 do
            due[charges[i]] = due[charges[i]] or get(charges[i]) or 0
            start = math.max(start, due[charges[i]] - charges[i + 2])
        end
        if start > now and ticket.owner == me then return start end
        for i = 1, #charges, 3 do
            local field = charges[i]
            local lateness = ticket.catch_up and ticket.catch_up[field] or 0
            if start - due[field] > lateness then due[field] = start end
            due[field] = due[field] + charges[i + 1]
            if start == now then keep_until(set(field, due[field])) end
        end
        if start == now then
            dequeue(ticket)
            set(name, false)
            announce(ticket)
        end
        name = behind
    end
end

local call_at = head.opens_at
if is_open then
    serve_holders()
    call_at = serve_rates()
end
local sweep_at = sweep()
if sweep_at then call_at = math.min(call_at or sweep_at, sweep_at) end
commit()

-- For each rate that this call has read: how long until it has earned its burst back.
local spent = {}
for field, due in pairs(dues) do
    spent[#spent + 1] = {field, math.ceil(math.max(due - now, -1e6))}
end
return {status, is_open and 1 or 0, call_at and call_at - now or -1, granted, now, deferred, spent}
