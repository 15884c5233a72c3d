"""The loop over ticks, and the sharing of tiles among workers. It is the same code for every model.

The leader runs the ticks. For each pass that is worth sharing it deals the chunks out in runs, one run to
each worker, and a worker that has finished its own takes from the others. The leader waits only for chunks
that have been taken, so a helper that is late, or never comes, costs nothing.
"""

from __future__ import annotations

from string import Template

# The words of a batch's control block. Those that workers write have cache lines of their own.
HEADER = (
    *(
        "SOURCE",
        "TARGET",
        "LOCAL",
        "RINGS",
        "OLD_RINGS",
        "SPARE",
        "TICK",
        "TICKS",
        "WORKERS",
        "PASSES",
        "PASS_COUNT",
    ),
    *("SCRATCH", "SCRATCH_BYTES", "RECORDS", "RECORD_COUNT", "ROW", "SKIP", "EVERY"),
)
WORDS = {name: place for place, name in enumerate(HEADER)} | {
    "PASS": 24,
    "ENDED": 32,
    "DONE": 40,
    "HALTED": 41,
    "LEFT": 48,
}
WORDS_PER_WORKER = 16
# A pass is: its tiles (see `tiles`), their count, the tiles in a chunk, and the chunks.
# A step is a piece's function, and its operands.
# A record is: a base, an offset, the bytes in a row, and the address of row 0.

_TEXT = Template("""
declare i32 @sched_yield()
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
declare i64 @llvm.smin.i64(i64, i64)

define internal i64 @tiles(ptr %control, ptr %pass, i64 %first, i64 %end, ptr %scratch) nounwind {
entry:
  %tiles = $$ptr %pass 0
  br label %tile
tile:
  %t = phi i64 [%first, %entry], [%t1, %tiled]
  %before = phi i64 [0, %entry], [%halt, %tiled]
  %at = getelementptr [8 x i64], ptr %tiles, i64 %t
  %steps = $$ptr %at 6
  %count = $$i64 %at 7
  br label %step
step:
  %s = phi i64 [0, %tile], [%s1, %step]
  %sofar = phi i64 [%before, %tile], [%halt, %step]
  %pair = getelementptr [2 x i64], ptr %steps, i64 %s
  %piece = $$ptr %pair 0
  %operands = $$ptr %pair 1
  %result = call i64 %piece(ptr %operands, ptr %control, ptr %at, ptr %scratch)
  %halt = or i64 %sofar, %result
  %s1 = add i64 %s, 1
  %steps_left = icmp slt i64 %s1, %count
  br i1 %steps_left, label %step, label %tiled
tiled:
  %t1 = add i64 %t, 1
  %tiles_left = icmp slt i64 %t1, %end
  br i1 %tiles_left, label %tile, label %done
done:
  ret i64 %halt
}

; Takes chunks until there are none, starting with its own run. It says whether it found any.
define internal i1 @drain(ptr %control, i64 %me, i64 %workers, ptr %scratch) nounwind {
entry:
  br label %look
look:
  %turn = phi i64 [0, %entry], [%turn, %work], [%turn1, %next]
  %taken = phi i64 [0, %entry], [%taken1, %work], [%taken, %next]
  %halted = phi i64 [0, %entry], [%halted1, %work], [%halted, %next]
  %ahead = add i64 %me, %turn
  %owner = urem i64 %ahead, %workers
  %runs = getelementptr i64, ptr %control, i64 $LEFT
  %left = getelementptr [$PER_WORKER x i64], ptr %runs, i64 %owner
  %seen = load atomic i64, ptr %left monotonic, align 8
  %any = icmp sgt i64 %seen, 0
  br i1 %any, label %claim, label %next
claim:
  %had = atomicrmw sub ptr %left, i64 1 acquire
  %won = icmp sgt i64 %had, 0
  br i1 %won, label %work, label %next
work:
  %run_end = $$i64 %left 1
  %chunk = sub i64 %run_end, %had
  %pass = $$ptr %control $PASS
  %count = $$i64 %pass 1
  %size = $$i64 %pass 2
  %first = mul i64 %chunk, %size
  %past = add i64 %first, %size
  %end = call i64 @llvm.smin.i64(i64 %past, i64 %count)
  %result = call i64 @tiles(ptr %control, ptr %pass, i64 %first, i64 %end, ptr %scratch)
  %halted1 = or i64 %halted, %result
  %taken1 = add i64 %taken, 1
  br label %look
next:
  %turn1 = add i64 %turn, 1
  %others = icmp slt i64 %turn1, %workers
  br i1 %others, label %look, label %drained
drained:
  %found = icmp sgt i64 %taken, 0
  br i1 %found, label %report, label %done
report:
  %halt_at = getelementptr i64, ptr %control, i64 $HALTED
  %unused = atomicrmw or ptr %halt_at, i64 %halted monotonic
  %done_at = getelementptr i64, ptr %control, i64 $DONE
  %unused1 = atomicrmw add ptr %done_at, i64 %taken release
  br label %done
done:
  ret i1 %found
}

; Spins at first, since the next pass is usually microseconds away, and then gives the core up.
define internal i64 @wait(i64 %spins) nounwind {
entry:
  %long = icmp sgt i64 %spins, 1000
  br i1 %long, label %yield, label %spin
yield:
  %unused = call i32 @sched_yield()
  br label %spin
spin:
  $PAUSE
  %more = add i64 %spins, 1
  ret i64 %more
}

define void @help(ptr %control, i64 %me) nounwind {
entry:
  %workers = $$i64 %control $WORKERS
  %scratches = $$ptr %control $SCRATCH
  %bytes = $$i64 %control $SCRATCH_BYTES
  %offset = mul i64 %me, %bytes
  %scratch = getelementptr i8, ptr %scratches, i64 %offset
  %ended_at = getelementptr i64, ptr %control, i64 $ENDED
  br label %look
look:
  %spins = phi i64 [0, %entry], [0, %look], [%spins1, %idle]
  %found = call i1 @drain(ptr %control, i64 %me, i64 %workers, ptr %scratch)
  br i1 %found, label %look, label %idle
idle:
  %spins1 = call i64 @wait(i64 %spins)
  %ended = load atomic i64, ptr %ended_at monotonic, align 8
  %going = icmp eq i64 %ended, 0
  br i1 %going, label %look, label %done
done:
  ret void
}

define internal i64 @share(ptr %control, ptr %pass, i64 %workers, ptr %scratch) nounwind {
entry:
  %chunks = $$i64 %pass 3
  $$set ptr %pass %control $PASS
  %done_at = getelementptr i64, ptr %control, i64 $DONE
  store atomic i64 0, ptr %done_at monotonic, align 8
  %runs = getelementptr i64, ptr %control, i64 $LEFT
  br label %deal
deal:
  %w = phi i64 [0, %entry], [%w1, %deal]
  %first = phi i64 [0, %entry], [%end, %deal]
  %w1 = add i64 %w, 1
  %scaled = mul i64 %w1, %chunks
  %end = udiv i64 %scaled, %workers
  %length = sub i64 %end, %first
  %left = getelementptr [$PER_WORKER x i64], ptr %runs, i64 %w
  $$set i64 %end %left 1
  store atomic i64 %length, ptr %left release, align 8
  %dealing = icmp slt i64 %w1, %workers
  br i1 %dealing, label %deal, label %work
work:
  %found = call i1 @drain(ptr %control, i64 0, i64 %workers, ptr %scratch)
  br label %look
look:
  %spins = phi i64 [0, %work], [%spins1, %idle]
  %finished = load atomic i64, ptr %done_at acquire, align 8
  %all = icmp eq i64 %finished, %chunks
  br i1 %all, label %done, label %idle
idle:
  %spins1 = call i64 @wait(i64 %spins)
  br label %look
done:
  %halted = $$i64 %control $HALTED
  ret i64 %halted
}

define internal void @record(ptr %control, i64 %row) nounwind {
entry:
  %records = $$ptr %control $RECORDS
  %count = $$i64 %control $RECORD_COUNT
  br label %test
test:
  %r = phi i64 [0, %entry], [%r1, %copy]
  %more = icmp slt i64 %r, %count
  br i1 %more, label %copy, label %done
copy:
  %record = getelementptr [4 x i64], ptr %records, i64 %r
  %which = $$i64 %record 0
  %offset = $$i64 %record 1
  %bytes = $$i64 %record 2
  %rows = $$ptr %record 3
  %base = $$ptr %control %which
  %from = getelementptr i8, ptr %base, i64 %offset
  %along = mul i64 %row, %bytes
  %to = getelementptr i8, ptr %rows, i64 %along
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 %bytes, i1 false)
  %r1 = add i64 %r, 1
  br label %test
done:
  ret void
}

; Returns the ticks taken. The first writes to TARGET, and later ones take turns with SPARE.
define i64 @lead(ptr %control) nounwind {
entry:
  %local = $$ptr %control $LOCAL
  %first_tick = $$i64 %control $TICK
  %ticks = $$i64 %control $TICKS
  %workers = $$i64 %control $WORKERS
  %passes = $$ptr %control $PASSES
  %count = $$i64 %control $PASS_COUNT
  %scratch = $$ptr %control $SCRATCH
  %first_row = $$i64 %control $ROW
  %skip = $$i64 %control $SKIP
  %every = $$i64 %control $EVERY
  %first_target = $$ptr %control $TARGET
  %first_spare = $$ptr %control $SPARE
  br label %tick
tick:
  %t = phi i64 [0, %entry], [%t1, %swap]
  %due = phi i64 [%skip, %entry], [%due1, %swap]
  %row = phi i64 [%first_row, %entry], [%row1, %swap]
  %target = phi ptr [%first_target, %entry], [%spare, %swap]
  %spare = phi ptr [%first_spare, %entry], [%target, %swap]
  %now = add i64 %first_tick, %t
  store i64 %now, ptr %local
  br label %test
test:
  %p = phi i64 [0, %tick], [%p1, %passed]
  %passes_left = icmp slt i64 %p, %count
  br i1 %passes_left, label %choose, label %taken
choose:
  %pass = getelementptr [4 x i64], ptr %passes, i64 %p
  %chunks = $$i64 %pass 3
  %most = call i64 @llvm.smin.i64(i64 %chunks, i64 %workers)
  %wide = icmp sgt i64 %most, 1
  br i1 %wide, label %together, label %alone
together:
  %shared = call i64 @share(ptr %control, ptr %pass, i64 %workers, ptr %scratch)
  br label %passed
alone:
  %tile_count = $$i64 %pass 1
  %own = call i64 @tiles(ptr %control, ptr %pass, i64 0, i64 %tile_count, ptr %scratch)
  br label %passed
passed:
  %halt = phi i64 [%shared, %together], [%own, %alone]
  %p1 = add i64 %p, 1
  %fine = icmp eq i64 %halt, 0
  br i1 %fine, label %test, label %done
taken:
  %is_due = icmp eq i64 %t, %due
  br i1 %is_due, label %keep, label %swap
keep:
  call void @record(ptr %control, i64 %row)
  %later = add i64 %due, %every
  %below = add i64 %row, 1
  br label %swap
swap:
  %due1 = phi i64 [%due, %taken], [%later, %keep]
  %row1 = phi i64 [%row, %taken], [%below, %keep]
  $$set ptr %target %control $SOURCE
  $$set ptr %spare %control $TARGET
  %t1 = add i64 %t, 1
  %ticks_left = icmp slt i64 %t1, %ticks
  br i1 %ticks_left, label %tick, label %done
done:
  %result = phi i64 [%t, %passed], [%t1, %swap]
  %ended_at = getelementptr i64, ptr %control, i64 $ENDED
  store atomic i64 1, ptr %ended_at monotonic, align 8
  ret i64 %result
}
""")


def driver_text(pause: str) -> str:
    """In the text, `%x = $i64 p n` reads word n of p, and `$set i64 %x p n` writes it."""
    lines = []
    text = _TEXT.substitute(
        WORDS, PER_WORKER=WORDS_PER_WORKER, PAUSE=f'call void asm sideeffect "{pause}", ""()'
    )
    for number, line in enumerate(text.splitlines()):
        if "$" in line:
            first, second, third, pointer, word = line.split()
            lines.append(f"%word{number} = getelementptr i64, ptr {pointer}, i64 {word}")
            access = f"store {second} {third}" if first == "$set" else f"{first} = load {third[1:]}"
            line = f"{access}, ptr %word{number}"
        lines.append(line)
    return "\n".join(lines)
