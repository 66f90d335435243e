// Converts an epilogue's arguments, and views or makes its results.
#include "fusion.hpp"

#include "factors.hpp"

namespace estoc::python {
namespace {

std::string indexed(const char* name, std::size_t index) {
  return std::string(name) + "[" + std::to_string(index) + "]";
}

EpilogueArgument to_argument(Call& call, Argument entry, std::optional<Member> member) {
  const PerGroup* parts = nullptr;
  nb::try_cast(entry.value, parts, false);
  if (parts != nullptr) entry.value = parts->value;
  if (parts != nullptr && member) {
    const nb::object own = part_for(entry, *member);
    call.hold(own);
    entry.value = own;
    parts = nullptr;
  }
  entry.may_be_bool = true;
  if (parts != nullptr) return per_group(call.view(entry));
  if (const auto number = host_number(entry)) return *number;
  if (find_kind(entry.value) == nullptr)
    entry.refuse(entry.found_type(), "it must be a number or an array");
  return call.view(entry);
}

}  // namespace

nb::object part_for(const Argument& all, Member member) {
  const bool is_list = is_sequence(all.value);
  if (!is_list && rank_of(all.value) == 0)
    all.refuse(all.found_type(), "it must be a list, with an item for each matrix of a");
  const std::size_t length =
      is_list ? nb::len(all.value) : nb::cast<std::size_t>(all.value.attr("shape")[0]);
  if (length != member.count) {
    all.refuse("has " + std::to_string(length) + " items but a has " + std::to_string(member.count),
               "there must be one for each");
  }
  return all.value[nb::int_(member.index)];
}

std::optional<DataType> wanted_type(const Call& call, nb::handle out_dtype) {
  if (out_dtype.is_none()) return {};
  return to_data_type(call.argument("out_dtype", out_dtype));
}

Fusion::Fusion(Call& call, nb::handle epilogue, nb::handle args, std::size_t products)
    : call_(call), result_count_(products) {
  if (!args.is_none()) {
    for (const nb::handle entry : to_tuple(call.argument("args", args)))
      entries_.push_back(nb::borrow(entry));
  }
  named_ = entries_.size();
  traced_.several = products > 1;
  if (epilogue.is_none()) return;
  traced_ = trace(call.argument("epilogue", epilogue), products, named_);
  entries_.insert(entries_.end(), traced_.captured.begin(), traced_.captured.end());
  result_count_ = traced_.typed.size();
}

std::vector<EpilogueArgument> Fusion::arguments(std::optional<Member> member) const {
  std::vector<EpilogueArgument> all;
  all.reserve(entries_.size());
  for (std::size_t index = 0; index < entries_.size(); ++index) {
    const std::string name =
        indexed("args", index) + (index < named_ ? "" : ", which the epilogue captured,");
    all.push_back(to_argument(call_, call_.argument(name.c_str(), entries_[index]), member));
  }
  return all;
}

ArrayViews Fusion::given_results(nb::handle out, std::optional<DataType> type) const {
  ArrayViews views;
  const auto take = [&](const char* name, nb::handle array) {
    const bool typed = views.size() < traced_.typed.size() && traced_.typed[views.size()];
    views.push_back(call_.given_result(name, array, typed ? std::nullopt : type));
  };
  if (traced_.several) {
    for (const nb::handle array : to_tuple(call_.argument("out", out)))
      take(indexed("out", views.size()).c_str(), array);
  } else {
    take("out", out);
  }
  return views;
}

nb::object Fusion::new_results(ArrayViews& views) const {
  if (!traced_.several) return call_.new_result(views[0]);
  nb::list all;
  for (ArrayView& view : views) all.append(call_.new_result(view));
  return nb::tuple(all);
}

}  // namespace estoc::python
